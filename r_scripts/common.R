# Helpers for every stage. Load a stage with source("r_scripts/<stage>.R", chdir = TRUE).
#
# A stage is one function, pb_<stage>(). It returns list(tables = ..., summary = ...), with the
# main table first, and gives its notes by note().

# A message for the user. The kinds are singular, aliased and separation, which flag a fit, and
# caution, dropped, changed and info.
note <- function(kind, ...) {
  condition <- simpleMessage(paste0(..., "\n"))
  condition$kind <- kind
  message(condition)
}

# Stops because of the input, as opposed to a fit that failed.
refuse <- function(..., column = NULL, option = NULL) {
  stop(errorCondition(paste0(...), column = column, option = option, class = "pacebridge_input_error"))
}

# An option for a message, as its user writes it: --min-share, or `min_share` in a study file.
opt <- function(name) {
  if (getOption("pacebridge.in_study", FALSE)) return(paste0("`", name, "`"))
  paste0("--", chartr("_", "-", name))
}

# A count for a message: 12,345.
count <- function(number) formatC(number, format = "d", big.mark = ",")

# Words that agree with a count: agreed(1, "row(s) was/were") is "row was".
agreed <- function(number, words, replace = gsub) {
  replace("(\\w+)/(\\w+)|\\((s)\\)", if (number == 1) "\\1" else "\\2\\3", words, perl = TRUE)
}

# The count too: "1 row was", or "1 of 20 rows was". Keep users' text out of `words`.
counted <- function(number, words, of = NULL) {
  if (!is.null(of)) words <- sub("^(the )?", paste0("of \\1", count(of), " "), agreed(of, words, sub))
  paste(count(number), agreed(number, words))
}

# A factor of the levels in use: in a factor's own order, else numeric, else by code points.
# factor() alone would sort by locale.
as_factor <- function(x) {
  if (is.factor(x)) return(factor(x, ordered = FALSE))
  levels <- sort(unique(x[!is.na(x)]), method = "radix")
  numbers <- suppressWarnings(as.numeric(levels))
  if (!anyNA(numbers)) levels <- levels[order(numbers)]
  factor(x, levels)
}

# Samples that share a label in any column are one group, numbered as it first appears.
linked <- function(labels) {
  unit <- seq_len(nrow(labels))
  repeat {
    before <- unit
    for (column in labels) {
      known <- !is.na(column)
      unit[known] <- ave(unit[known], as.character(column[known]), FUN = min)
    }
    if (all(unit == before)) return(match(unit, unique(unit)))
  }
}

`%||%` <- function(x, otherwise) if (is.null(x)) otherwise else x # as from R 4.4

# One data frame from a list of them.
stack_rows <- function(frames) {
  do.call(rbind, c(unname(frames), make.row.names = FALSE))
}

name_some <- function(names, most = 10) {
  shown <- paste0("'", head(names, most), "'", collapse = ", ")
  if (length(names) > most) paste(shown, "and", length(names) - most, "more") else shown
}
