library(ranger)

tasks <- list(
  fit = function(job) {
    y <- survival::Surv(job$train$time, job$train$status)
    task(
      function() ranger(
        x = job$train$x, y = y, num.trees = job$trees, mtry = job$mtry, min.bucket = LEAF_ROWS,
        oob.error = FALSE, num.threads = job$threads, seed = 1, verbose = FALSE
      ),
      function(forest) list(
        risk = rowSums(predict(forest, job$test$x, num.threads = job$threads)$chf),
        leaves = mean(sapply(forest$forest$child.nodeIDs, function(tree) sum(tree[[1]] == 0)))
      )
    )
  }
)
