# What a user's call may hold. R checks all of it here, before any of it runs.

formula_functions <- function() {
  base <- c(
    "+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "&", "|", "||", "!",
    "%in%", ":", "(", "~", "$", "I", "c", "cbind", "list", "seq", "subset", "ifelse", "is.na",
    "as.numeric", "as.integer", "as.character", "log", "log2", "log10", "log1p", "exp", "sqrt",
    "abs", "floor", "ceiling", "round", "pmin", "pmax", "mean", "min", "max", "scale", "factor",
    "as.factor", "ordered", "cut"
  )
  stats <- c("offset", "median", "sd", "quantile", "relevel", "poly")
  c(mget(base, baseenv()), mget(stats, asNamespace("stats")), bs = splines::bs, ns = splines::ns)
}

# What R's model functions themselves look for beside the formula. A user's call cannot name these.
internal_functions <- function() {
  c(mget(c("::", "quote"), baseenv()), mget(c("model.frame", "na.pass"), asNamespace("stats")))
}

CONTRASTS <- c("contr.treatment", "contr.SAS", "contr.sum", "contr.helmert", "contr.poly")
PACKAGES <- c("base", "stats", "splines", "survival", "MASS", "nnet", "plm", "survey", "lme4", "lmerTest", "nlme", "rptR")

# Of f(...) or package::f(...); anything else gets a name that no list has.
function_name <- function(call) {
  head <- call[[1]]
  prefixed <- is.call(head) && identical(head[[1]], quote(`::`)) && as.character(head[[2]]) %in% PACKAGES
  if (prefixed) as.character(head[[3]]) else deparse1(head, backtick = FALSE)
}

# Every part of a call, without recursion: a formula can have a thousand terms.
parts_of <- function(call) {
  parts <- list(call)
  done <- 0
  while (done < length(parts)) {
    part <- parts[[done <- done + 1]]
    if (is.call(part)) parts <- c(parts, as.list(part)[-1])
  }
  parts
}

check_functions <- function(parts, allowed) {
  unknown <- setdiff(vapply(Filter(is.call, parts), function_name, ""), allowed)
  if (length(unknown)) refuse(unknown[1], "() is not supported.")
}

# The names that stand for the table: in data = d, data = subset(d, ...) and d$x.
table_names <- function(call) {
  innermost <- function(x) if (is.call(x)) innermost(match.call(subset, x)$x) else x
  names <- lapply(Filter(is.call, parts_of(call)), \(part) {
    if (function_name(part) == "$") part[[2]] else innermost(part[["data"]])
  })
  unique(unname(Filter(is.name, names)))
}

# An environment that holds the table and the allowed functions, and nothing else.
checked_scope <- function(call, model, table) {
  extra <- setdiff(names(call)[-1], c(model$arguments, "x", "y", "model", "na.action"))
  if (length(extra)) refuse("The argument `", extra[1], "` is not supported.")
  functions <- c(formula_functions(), model$functions)
  check_functions(parts_of(call)[-1], names(functions))

  # R looks these arguments up by name, outside this environment, even when they are text.
  settings <- c(model$settings, list(na.action = c("na.omit", "na.exclude"), contrasts = CONTRASTS))
  for (argument in intersect(names(settings), names(call))) {
    given <- as.character(Filter(\(x) is.name(x) || is.character(x), parts_of(call[[argument]])))
    if (!all(given %in% settings[[argument]])) refuse("That `", argument, "` is not supported.")
  }
  for (own in lapply(table, attr, "contrasts")) {
    if (!is.null(own) && !is.numeric(own) && !isTRUE(own %in% CONTRASTS)) refuse("A factor's contrasts are not supported.")
  }

  named <- mget(c(CONTRASTS, "na.omit", "na.exclude"), asNamespace("stats"))
  library <- list2env(c(functions, named, internal_functions(), T = TRUE, F = FALSE, pi = pi), parent = emptyenv())
  scope <- new.env(parent = library)
  for (name in table_names(call)) assign(as.character(name), table, scope)
  scope
}
