# An R contender's process. It answers the same requests as worker.py.

package <- commandArgs(trailingOnly = TRUE)[1]
LEAF_ROWS <- 15

read_rows <- function(path) {
  numbers <- readBin(path, "double", file.size(path) / 8)
  n_rows <- numbers[1]
  outcome <- matrix(numbers[2 + seq_len(4 * n_rows)], n_rows, byrow = TRUE)
  x <- matrix(tail(numbers, n_rows * numbers[2]), n_rows, byrow = TRUE)
  x[is.nan(x)] <- NA
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  list(x = x, time = outcome[, 1], status = outcome[, 2],
       frame = data.frame(time = outcome[, 1], status = outcome[, 2], x))
}

read_job <- function(job) {
  job$train <- read_rows(file.path(job$folder, "train"))
  job$test <- read_rows(file.path(job$folder, "test"))
  job$mtry <- ceiling(sqrt(ncol(job$train$x)))
  job
}

times_of <- function(job, count) {
  ends <- quantile(job$train$time[job$train$status > 0], c(0.1, 0.9), names = FALSE)
  seq(ends[1], ends[2], length.out = count)
}

new_rows <- function(job) {
  job$test$x[rep_len(seq_len(nrow(job$test$x)), job$options$rows), , drop = FALSE]
}

task <- function(run, describe = function(result) list()) list(run = run, describe = describe)

forests <- new.env()
fitted_once <- function(job) {
  key <- paste(job$folder, job$trees)
  if (is.null(forests[[key]])) forests[[key]] <- tasks$fit(job)$run()
  forests[[key]]
}

handlers <- list(
  version = function(request) {
    installed <- nzchar(system.file(package = package))
    list(version = if (installed) format(packageVersion(package)) else NA)
  },
  prepare = function(request) {
    if (!exists("tasks")) source(file.path("benchmarks", "r", paste0(package, ".R")))
    make_task <- tasks[[request$task]]
    if (!is.null(request$warm_up)) make_task(read_job(request$warm_up))$run()
    job <- read_job(request$job)
    current <<- make_task(job)
    list()
  },
  run = function(request) {
    result <<- NULL
    gc()
    start <- Sys.time()
    result <<- current$run()
    list(seconds = as.numeric(Sys.time() - start, units = "secs"))
  },
  describe = function(request) current$describe(result)
)

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  request <- jsonlite::fromJSON(line)
  reply <- handlers[[request$do]](request)
  text <- if (length(reply)) jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA) else "{}"
  cat("\nREPLY", text, "\n")
  flush(stdout())
}
