library(randomForestSRC)

describe_forest <- function(forest, job) {
  predicted <- predict(forest, as.data.frame(job$test$x))
  leaves <- mean(forest$leaf.count)
  if (is.null(predicted$cif)) return(list(risk = as.vector(predicted$predicted), leaves = leaves))
  steps <- findInterval(times_of(job, 20), predicted$time.interest)
  list(incidence = cbind(0, predicted$cif[, , 1])[, steps + 1], leaves = leaves)
}

describe_filled <- function(filled, job) {
  list(filled = sapply(filled[colnames(job$train$x)], function(x) as.numeric(as.character(x))))
}

# As numbers, codes such as a sex of 0 or 1 would be filled with fractions.
with_factors <- function(job) {
  frame <- job$train$frame
  for (name in colnames(job$train$x)) {
    values <- unique(na.omit(frame[[name]]))
    is_code <- length(values) <= max(0, job$options$most_levels) && all(values %% 1 == 0)
    if (is_code) frame[[name]] <- factor(frame[[name]])
  }
  frame
}

# One call gives both the risk and the curves, at the forest's own 150 times.
predicting <- function(job) {
  forest <- fitted_once(job)
  x <- as.data.frame(new_rows(job))
  task(function() predict(forest, x, perf.type = "none"))
}

tasks <- list(
  fit = function(job) task(
    function() rfsrc(
      Surv(time, status) ~ ., job$train$frame, ntree = job$trees, mtry = job$mtry,
      nodesize = LEAF_ROWS, samptype = "swr", perf.type = "none", use.uno = FALSE, seed = -1
    ),
    function(forest) describe_forest(forest, job)
  ),
  risk = predicting,
  curves = predicting,
  importance = function(job) {
    # A forest grown with perf.type = "none" gives no importance.
    forest <- rfsrc(
      Surv(time, status) ~ ., job$train$frame, ntree = job$trees, mtry = job$mtry,
      nodesize = LEAF_ROWS, samptype = "swr", use.uno = FALSE, seed = -1
    )
    task(
      function() vimp(forest, importance = "random", block.size = job$trees),
      function(result) list(predictors = sum(is.finite(result$importance)))
    )
  },
  dependence = function(job) {
    forest <- fitted_once(job)
    name <- forest$xvar.names[job$options$column + 1]
    ends <- range(job$train$x[, name])
    values <- seq(ends[1], ends[2], length.out = job$options$points)
    task(function() partial(
      forest, partial.type = "mort", partial.xvar = name, partial.values = values,
      partial.time = median(forest$time.interest)
    ))
  },
  default_impute = function(job) task(
    function() impute(Surv(time, status) ~ ., with_factors(job), seed = -1),
    function(filled) describe_filled(filled, job)
  ),
  impute = function(job) task(
    function() impute(
      Surv(time, status) ~ ., job$train$frame, ntree = job$trees, mtry = job$mtry,
      nodesize = LEAF_ROWS, samptype = "swr", nimpute = 1, seed = -1
    ),
    function(filled) describe_filled(filled, job)
  )
)
