# Loads the stages of an exported study, and passes one step's result to the next.

# A stage's function. Each script gets an environment of its own, as their helpers share names.
load_stage <- function(script) {
  stage <- new.env()
  source(file.path("R", script), local = stage, chdir = TRUE, encoding = "UTF-8")
  function(...) {
    result <- get(paste0("pb_", sub("\\.R$", "", script)), stage)(...)
    summary <- lapply(result$summary, \(value) if (is.null(value)) NA else value)
    if (length(summary)) result$tables$summary <- list2DF(summary)
    result
  }
}

# An earlier step's list of `tables` and `summary`.
result <- function(name) {
  if (!is.null(study$skipped[[name]])) stop(study$skipped[[name]])
  study$results[[name]]
}

# Adds columns of a result, whose first column holds the IDs. Names in `columns` rename them.
join <- function(data, from, by, columns) {
  columns <- unlist(columns)
  rows <- match(data[[by]], from[[1]])
  data[if (is.null(names(columns))) columns else names(columns)] <- from[rows, columns, drop = FALSE]
  data
}

# The clock that a train step made, in a list, as pb_score() takes clocks.
trained_clock <- function(name) {
  probes <- result(name)$tables$probes
  chosen <- probes[probes$weight != 0, ]
  means <- list(probe = probes$probe, value = probes$mean)
  normalised <- isTRUE(result(name)$summary$normalised)
  shared <- list(aggregate = "sum", coverage = "importance", threshold = 0.75)
  published <- c(shared, name = "framinghampace", preprocessing = "quantile", imputation = "cohort")
  rules <- c(shared, name = "trained", preprocessing = if (normalised) "quantile" else "none",
             imputation = "per_sample", as_published = list(published))
  list(list(
    name = name, rules = rules, transform = "identity",
    intercept = result(name)$summary$intercept, age_weight = 0, female_weight = 0,
    weights = list(probe = chosen$probe, value = chosen$weight),
    importance = list(probe = chosen$probe, value = chosen$importance),
    fill = means, background = if (normalised) means,
    checksum = NA_character_
  ))
}
