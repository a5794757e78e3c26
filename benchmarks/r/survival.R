library(survival)

likelihood <- function(model) list("log-likelihood" = model$loglik[2])

tasks <- list(
  cox = function(job) task(function() coxph(Surv(time, status) ~ ., job$train$frame), likelihood),
  aft = function(job) task(function() survreg(Surv(time, status) ~ ., job$train$frame), likelihood),
  concordance = function(job) {
    y <- Surv(job$train$time, job$train$status)
    scores <- job$train$x[, 1]
    task(
      function() concordancefit(y, scores, reverse = TRUE, std.err = FALSE, timefix = FALSE),
      function(result) list(C = unname(result$concordance))
    )
  }
)
