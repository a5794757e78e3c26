# The R forests' part in the accuracy benchmark: held-out survival at the times asked for.
library(survival)

# `curves(train, test, job)` takes frames with factors, and gives rows by times.
held_out <- function(name, curves) function(job) {
  frame <- rbind(job$train$frame, job$test$frame)
  factors <- 2 + which(job$options$is_factor)
  frame[factors] <- lapply(frame[factors], factor)
  train <- seq_along(job$train$time)
  set.seed(1)
  task(
    function() curves(frame[train, ], frame[-train, ], job),
    function(survival) list(survival = unname(survival), version = format(packageVersion(name)))
  )
}

read_steps <- function(survival, steps, job) {
  cbind(1, survival)[, findInterval(job$options$times, steps) + 1, drop = FALSE]
}

tasks <- list(
  randomForestSRC = held_out("randomForestSRC", function(train, test, job) {
    forest <- randomForestSRC::rfsrc(
      Surv(time, status) ~ ., train, ntree = job$trees, perf.type = "none", seed = -1
    )
    predicted <- predict(forest, test[-(1:2)])
    read_steps(predicted$survival, predicted$time.interest, job)
  }),
  ranger = held_out("ranger", function(train, test, job) {
    forest <- ranger::ranger(
      x = train[-(1:2)], y = Surv(train$time, train$status), num.trees = job$trees,
      oob.error = FALSE, num.threads = 1, seed = 1, verbose = FALSE
    )
    predicted <- predict(forest, test, num.threads = 1)
    read_steps(predicted$survival, predicted$unique.death.times, job)
  }),
  grf = held_out("grf", function(train, test, job) {
    coded <- function(frame) model.matrix(~ ., frame[-(1:2)])[, -1]
    forest <- grf::survival_forest(
      coded(train), train$time, train$status, num.trees = job$trees, fast.logrank = TRUE,
      compute.oob.predictions = FALSE, num.threads = 1, seed = 1
    )
    predicted <- predict(forest, coded(test), num.threads = 1)
    read_steps(predicted$predictions, predicted$failure.times, job)
  }),
  cforest = held_out("party", function(train, test, job) {
    mtry <- ceiling(sqrt(ncol(train) - 2))
    controls <- party::cforest_unbiased(ntree = job$trees, mtry = mtry)
    forest <- party::cforest(Surv(time, status) ~ ., train, controls = controls)
    curves <- party::treeresponse(forest, newdata = test)
    do.call(rbind, lapply(curves, function(curve) read_steps(t(curve$surv), curve$time, job)))
  })
)
