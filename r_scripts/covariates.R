# The stages' covariates, as formulas. R parses and expands them, and builds the model frame:
#
#   terms <- model_terms(table, c(score, age), adjust)
#   fit <- lm(model_formula(terms, rows, reference, as.name(outcome)), model_data(terms, rows, reference))
source("models/allowed.R", local = TRUE)

# A column's name needs no backticks. The longest that fits is taken, so `a:b` can be only a name.
read_term <- function(text, columns) {
  if (text %in% columns) return(as.name(text))
  odd <- columns[nzchar(columns) & make.names(columns) != columns]
  odd <- gsub("([^\\w\\s])", "\\\\\\1", odd[order(-nchar(odd))], perl = TRUE)
  bare <- paste0("(*UCP)(?<![\\w.^])(", paste(odd, collapse = "|"), ")(?= *([-:*+/^),<>=!&|%]|$))",
                 "|([`\"'])(\\\\.|(?!\\3).)*\\3(*SKIP)(*FAIL)")
  if (length(odd)) text <- gsub(bare, "`\\1`", text, perl = TRUE)
  term <- tryCatch(str2lang(text), error = \(error) refuse("The term '", text, "' cannot be read."))
  check_functions(parts_of(term), names(formula_functions()))
  term
}

# The terms of `texts`, after the `leading` columns.
model_terms <- function(table, leading, texts) {
  parts <- c(lapply(leading, as.name), lapply(texts, \(text) call("(", read_term(text, names(table)))))
  right <- Reduce(\(left, part) call("+", left, part), parts, 1)
  variables <- as.list(attr(terms(as.formula(call("~", right))), "variables"))[-1]
  list(right = right, variables = variables, columns = intersect(all.vars(right), names(table)))
}

# The missing cells that leave a term without a value, or are in the columns `also`. A few calls,
# such as ifelse(smoker, cigarettes, 0), can have a value where a column has none.
lacking <- function(terms, table, also = NULL) {
  missing <- is.na(table)
  matters <- array(FALSE, dim(missing))
  waiting <- c(terms$variables, lapply(also, as.name))
  while (length(waiting) && any(missing)) {
    part <- waiting[[1]]
    waiting <- waiting[-1]
    own <- names(table) %in% all.vars(part)
    if (is.name(part)) {
      matters[, own] <- TRUE
    } else if (any(own) && tail(as.character(part[[1]]), 1) %in% c("is.na", "ifelse", "%in%", "|", "&")) {
      value <- suppressWarnings(eval(part, table, environment(model_formula(terms, table))))
      matters[is.na(value), own] <- TRUE
    } else if (any(own)) {
      waiting <- c(waiting, as.list(part)[-1])
    }
  }
  missing & matters
}

# A factor of the levels in use, with the column's reference level first, if it has one.
as_labelled_factor <- function(x, column, reference = NULL) {
  x <- as_factor(as_labels(x))
  if (!column %in% names(reference)) return(x)
  first <- reference[[column]]
  if (!first %in% levels(x)) {
    refuse("The reference level '", first, "' of '", column, "' is not among the rows used. ",
           "Choose from ", name_some(levels(x)), ".")
  }
  factor(x, union(first, levels(x)))
}

as_labels <- function(x) if (is.numeric(x)) ifelse(is.na(x), NA, sprintf("%.15g", x + 0)) else x

# `values` with the levels that the column has in `rows`. A factor keeps its own contrasts, unless
# it is given a reference. model.matrix() stops at one level, but a constant is simply aliased.
stage_factor <- function(values, rows, column, reference) {
  own <- rows[[column]]
  levels <- levels(as_labelled_factor(own, column, reference))
  if (length(levels) == 1) return(rep(1, length(values)))
  free <- !column %in% names(reference)
  made <- factor(as_labels(values), levels, ordered = is.ordered(own) && free)
  if (free && identical(levels, levels(own))) attr(made, "contrasts") <- attr(own, "contrasts")
  made
}

# The `data` of a model: `rows`, or `new` ones, with the terms' columns of labels as factors.
model_data <- function(terms, rows, reference = NULL, new = rows) {
  for (column in vapply(Filter(is.name, terms$variables), as.character, "")) {
    if (!is.numeric(rows[[column]])) new[[column]] <- stage_factor(new[[column]], rows, column, reference)
  }
  new
}

# response ~ terms + also, which can see only the allowed functions, and those given in `...`.
# There, factor(column) takes its reference level too.
model_formula <- function(terms, rows, reference = NULL, response = NULL, also = NULL, ...) {
  functions <- c(formula_functions(), internal_functions(), list(...), T = TRUE, F = FALSE, pi = pi)
  functions[c("factor", "as.factor")] <- list(function(x, ...) {
    if (!is.name(substitute(x)) || ...length()) return(factor(x, ...))
    made <- stage_factor(x, rows, as.character(substitute(x)), reference)
    structure(made, contrasts = NULL)
  })
  right <- Reduce(\(left, part) call("+", left, part), also, terms$right)
  as.formula(as.call(c(quote(`~`), response, right)), list2env(functions, parent = emptyenv()))
}

# As `na.action`, for the fitters that would keep a level with no rows, and even as the reference.
used_levels <- function(frame) {
  unused <- vapply(frame, \(x) is.factor(x) && !all(levels(x) %in% x), TRUE)
  frame[unused] <- lapply(frame[unused], droplevels)
  frame
}

# Names of terms or coefficients, without the backticks.
plain_names <- function(names, terms) {
  for (column in terms$columns[make.names(terms$columns) != terms$columns]) {
    names <- gsub(deparse1(as.name(column), backtick = TRUE), column, names, fixed = TRUE)
  }
  names
}

# Every column of the model matrix of `rows`, or the same columns for `new` rows. Its attribute
# "terms" has each column's term.
term_matrix <- function(terms, rows, reference = NULL, new = NULL) {
  formula <- model_formula(terms, rows, reference)
  frame <- model.frame(formula, model_data(terms, rows, reference), na.action = NULL, drop.unused.levels = TRUE)
  for (name in names(Filter(\(x) anyNA(x) || any(is.infinite(x)), frame))) {
    refuse(name, " is missing or infinite in some rows, as a logarithm is unless its numbers are ",
           "above zero. Change the term, or use the column as it is.")
  }
  learnt <- terms(frame)
  x <- model.matrix(learnt, frame)
  if (!is.null(new)) {
    attr(learnt, "predvars") <- with_statistics(attr(learnt, "predvars"), rows, environment(formula))
    data <- model_data(terms, rows, reference, new)
    frame <- suppressWarnings(model.frame(learnt, data, xlev = .getXlevels(learnt, frame)))
    x <- model.matrix(learnt, frame, attr(x, "contrasts"))
  }
  dimnames(x) <- list(NULL, plain_names(colnames(x), terms))
  structure(x, terms = plain_names(c("(Intercept)", labels(learnt))[attr(x, "assign") + 1], terms),
            against = reference_levels(learnt, frame, attr(x, "contrasts"))[attr(x, "assign") + 1])
}

# For the intercept and each term, the level that it is compared with, if it is one factor.
reference_levels <- function(model, frame, contrasts) {
  c(NA_character_, vapply(seq_along(labels(model)), function(term) {
    name <- names(frame)[attr(model, "factors")[, term] > 0]
    plain <- length(name) == 1 && identical(contrasts[[name]], "contr.treatment")
    if (plain) levels(as.factor(frame[[name]]))[1] else NA_character_
  }, ""))
}

# R remembers a spline's knots for new rows, but not the mean in I(x - mean(x)), nor a nested scale().
with_statistics <- function(call, rows, functions) {
  for (position in seq_along(call)[-1]) {
    if (!is.call(part <- call[[position]])) next
    value <- eval(part, rows, functions)
    call[[position]] <- if (NROW(value) != nrow(rows)) value else {
      with_statistics(makepredictcall(value, part), rows, functions)
    }
  }
  call
}

# Given each dropped column's term. A level is never named, since it may be a person's ID.
note_aliased <- function(terms, cause = "constant, or aliased with other terms") {
  if (!length(terms)) return()
  counts <- table(factor(terms, unique(terms)))
  listed <- paste0("'", names(counts), "' (", vapply(counts, counted, "", "column(s)"), ")")
  note("aliased", "Dropped as ", cause, ": ", toString(listed), ".")
}

independent_columns <- function(x) {
  decomposition <- qr(x)
  seq_len(ncol(x)) %in% decomposition$pivot[seq_len(decomposition$rank)]
}

# Which contrasts of the coefficients are the same whichever aliased columns are dropped.
estimable <- function(contrasts, x) {
  kept <- independent_columns(x)
  if (all(kept)) return(rep(TRUE, nrow(contrasts)))
  length <- sqrt(colSums(x^2))
  x <- scale(x, FALSE, ifelse(length > 0, length, 1))
  wanted <- scale(contrasts, FALSE, attr(x, "scaled:scale"))
  aliases <- qr.coef(qr(x[, kept, drop = FALSE], tol = 0), x[, !kept, drop = FALSE])
  unmet <- wanted[, !kept, drop = FALSE] - wanted[, kept, drop = FALSE] %*% aliases
  sqrt(rowSums(unmet^2)) <= 1e-6 * sqrt(rowSums(wanted^2))
}

# The model matrix, intercept first, without the columns that lm() would find aliased.
build_design <- function(terms, rows, reference = NULL) {
  x <- term_matrix(terms, rows, reference)
  kept <- independent_columns(x)
  note_aliased(attr(x, "terms")[!kept])
  structure(x[, kept, drop = FALSE], kept = kept, terms = attr(x, "terms")[kept],
            against = attr(x, "against")[kept], whole = x)
}
