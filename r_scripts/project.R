# Chains the stages in a study that pacebridge has exported. Base R suffices.

study <- new.env()

start_study <- function() {
  study$results <- list()
  study$skipped <- list()
  # The last run's tables go, and a folder too unless something else was put in it.
  folders <- list.dirs(file.path("results", "steps"), recursive = FALSE)
  unlink(list.files(folders, "\\.csv$", full.names = TRUE))
  unlink(Filter(\(folder) length(list.files(folder)) == 0, folders), recursive = TRUE)
}

# A stage's function. Each script gets an environment of its own, as their helpers share names.
load_stage <- function(script) {
  stage <- new.env()
  source(file.path("R", script), local = stage, chdir = TRUE, encoding = "UTF-8")
  get(paste0("pb_", sub("\\.R$", "", script)), stage)
}

# Runs one step and saves its tables. Where a package is missing, the other steps still run.
step <- function(name, call) {
  message("Step ", name)
  tryCatch(
    {
      study$results[[name]] <- call
      save_tables(study$results[[name]], file.path("results", "steps", name))
    },
    packageNotFoundError = function(error) study$skipped[[name]] <- error
  )
  invisible()
}

# An earlier step's list of `tables` and `summary`.
result <- function(name) {
  if (!is.null(study$skipped[[name]])) stop(study$skipped[[name]])
  study$results[[name]]
}

finish_study <- function() {
  if (length(study$skipped) == 0) return(message("The tables are in results/steps."))
  packages <- vapply(study$skipped, \(error) error$package, "")
  message(paste0("Step ", names(packages), " was NOT run: install the package ", packages, ".\n"),
          appendLF = FALSE)
  if (!interactive()) quit(status = 3)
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

save_tables <- function(result, folder) {
  dir.create(folder, recursive = TRUE, showWarnings = FALSE)
  tables <- result$tables
  if (length(result$summary)) {
    tables$summary <- list2DF(lapply(result$summary, \(value) if (is.null(value)) NA else value))
  }
  for (name in names(tables)) {
    cells <- unname(lapply(tables[[name]], csv_cells))
    lines <- c(paste(csv_cells(names(tables[[name]])), collapse = ","), do.call(paste, c(cells, sep = ",")))
    writeLines(enc2utf8(lines), file.path(folder, paste0(name, ".csv")), useBytes = TRUE)
  }
}

# Numbers with all their digits, and text that no spreadsheet runs as a formula.
csv_cells <- function(x) {
  cells <- if (is.numeric(x)) {
    sprintf("%.17g", x)
  } else if (is.logical(x)) {
    as.character(x)
  } else {
    text <- sub("(?s)^('*\\s*(?:[=@]|[+-].*[(|!]))", "'\\1", as.character(x), perl = TRUE)
    sprintf('"%s"', gsub('"', '""', text, fixed = TRUE))
  }
  replace(cells, is.na(x), "NA")
}
