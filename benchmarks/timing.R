# Times R inside R, so that moving the data across is not counted.

# The CPU seconds of the best of a few runs, the heap's peak, and the answer.
timed <- function(work, packages = NULL) {
  lapply(packages, loadNamespace)
  seconds <- NULL
  before <- sum(gc(reset = TRUE)[, 2])
  while (length(seconds) < 5 && sum(seconds) < 5) {
    seconds <- c(seconds, sum(system.time(answer <- work())[c("user.self", "sys.self")]))
  }
  used <- gc()
  list(seconds = min(seconds), megabytes = sum(used[, ncol(used)]) - before, answer = answer)
}

timed_code <- function(code, script, variables, packages) {
  scope <- list2env(variables, parent = globalenv())
  if (!is.null(script)) source(script, local = scope, chdir = TRUE)
  code <- parse(text = code)
  timed(\() eval(code, new.env(parent = scope)), packages)
}
