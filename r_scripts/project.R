# Runs a step, and saves its tables in results/steps. Where a package is missing, the other steps still run.
study <- list2env(list(results = list(), skipped = list()))
step <- function(name, call) {
  message("Step ", name)
  tryCatch(study$results[[name]] <- call, packageNotFoundError = function(error) {
    message("Step ", name, " was NOT run: install the package ", error$package, ".")
    study$skipped[[name]] <- error
  })
  dir.create(folder <- file.path("results", "steps", name), recursive = TRUE, showWarnings = FALSE)
  tables <- study$results[[name]]$tables
  for (table in names(tables)) save_table(tables[[table]], file.path(folder, paste0(table, ".csv")))
}

# Numbers with all their digits, and text that no spreadsheet runs as a formula.
save_table <- function(table, file) {
  quoted <- \(x) sprintf('"%s"', gsub('"', '""', sub("(?s)^('*\\s*(?:[=@]|[+-].*[(|!]))", "'\\1", x, perl = TRUE)))
  cells <- \(x) ifelse(is.na(x), "NA", if (is.numeric(x)) sprintf("%.17g", x) else if (is.logical(x)) x else quoted(x))
  lines <- c(paste(quoted(names(table)), collapse = ","), do.call(paste, c(unname(lapply(table, cells)), sep = ",")))
  writeLines(enc2utf8(lines), file, useBytes = TRUE)
}
