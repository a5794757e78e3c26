library(survival)
library(pec)

# pec refits a model by evaluating its call again, so the calls read their settings from here.
study <- new.env()

grow <- function(data, mtry = study$mtry, nodesize = LEAF_ROWS, ...) {
  forest <- randomForestSRC::rfsrc(
    study$formula, data, ntree = study$trees, mtry = mtry, nodesize = nodesize,
    samptype = "swr", use.uno = FALSE, ...
  )
  forest$call <- quote(grow(data = data, perf.type = "none"))
  forest
}

tune <- function(data) {
  best <- NULL
  for (mtry in study$grid$mtry) for (nodesize in study$grid$min_leaf_rows) {
    forest <- grow(data, mtry, nodesize)
    if (is.null(best) || tail(forest$err.rate, 1) < tail(best$err.rate, 1)) best <- forest
  }
  best$call <- quote(tune(data = data))
  best
}

tasks <- list(
  study = function(job) {
    data <- job$train$frame
    study$formula <- reformulate(colnames(job$train$x), quote(Surv(time, status)), env = globalenv())
    study$mtry <- job$mtry
    study$grid <- job$options$grid
    # pec also scores the models that it is handed. Small ones keep that out of the time.
    study$trees <- 10
    models <- list(
      Cox = coxph(study$formula, data = data, x = TRUE),
      forest = grow(data),
      tuned = tune(data),
      conditional = pecCforest(
        study$formula, data = data,
        controls = party::cforest_unbiased(ntree = study$trees, mtry = study$mtry)
      )
    )
    study$trees <- job$trees
    horizon <- max(data$time[data$status > 0])
    task(
      function() {
        set.seed(1)
        pec(models, Surv(time, status) ~ 1, data, cens.model = "marginal", maxtime = horizon,
            splitMethod = "BootCv", B = 1, verbose = FALSE)
      },
      function(result) {
        ibs <- crps(result, what = "BootCvErr")[names(models), 1]
        setNames(as.list(ibs), paste("IBS", names(models)))
      }
    )
  },
  brier = function(job) {
    times <- times_of(job, job$options$times)
    survival <- exp(-outer(exp(job$train$x[, 1]), times))
    data <- job$train$frame[c("time", "status")]
    task(
      function() pec(
        list(model = survival), Surv(time, status) ~ 1, data, times = times, start = NULL,
        exact = FALSE, cens.model = "marginal", reference = FALSE, verbose = FALSE
      ),
      function(result) list(Brier = mean(result$AppErr$model))
    )
  }
)
