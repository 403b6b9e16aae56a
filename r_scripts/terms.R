# Model terms from a closed grammar: a column, a:b, a*b, a + b, factor(x), log(x) and I(x^2).
#
# Users' text is only ever matched against the column names. Each variable gets a stand-in name
# (v1_, v2_, ...), R expands a formula of those, and the real names are put back afterwards.

name_some <- function(names, most = 10) {
  shown <- paste0("'", head(names, most), "'", collapse = ", ")
  if (length(names) > most) paste(shown, "and", length(names) - most, "more") else shown
}

# A name in backticks, to build a term from.
quoted <- function(column) paste0("`", gsub("([`\\\\])", "\\\\\\1", column), "`")

# The variable that starts the text, the operator after it and the rest; NULL if none does.
leading_variable <- function(text, columns) {
  columns <- columns[order(-nchar(columns))]
  spellings <- c(rbind(columns, quoted(columns)))
  forms <- list(
    column = c("", "()"),
    factor = c("factor *\\( *", "() *\\)"),
    log = c("log *\\( *", "() *\\)"),
    I = c("I *\\( *", " *\\^ *([2-9]) *\\)")
  )
  for (kind in names(forms)) {
    opening <- paste0("^", forms[[kind]][1])
    if (!grepl(opening, text, perl = TRUE)) next
    inside <- sub(opening, "", text, perl = TRUE)
    closing <- paste0("(?s)^", forms[[kind]][2], " *([:*+]|\\z)(.*)")
    for (i in which(startsWith(inside, spellings))) {
      after <- paste0(substring(inside, nchar(spellings[i]) + 1))
      parts <- regmatches(after, regexec(closing, after, perl = TRUE))[[1]]
      if (length(parts)) {
        variable <- list(column = columns[(i + 1) %/% 2], kind = kind, power = parts[2])
        return(list(variable = variable, operator = parts[3], rest = parts[4]))
      }
    }
  }
}

# list(formula, variables, columns): the formula is one-sided, over the names of `variables`.
parse_terms <- function(texts, columns) {
  columns <- columns[nzchar(columns)]
  variables <- list()
  formula <- "~ 1"
  for (text in texts) {
    found <- list(operator = "+", rest = text)
    while (nzchar(operator <- found$operator)) {
      rest <- found$rest
      found <- leading_variable(rest, columns)
      if (is.null(found)) found <- leading_variable(sub("^ +", "", rest), columns)
      if (is.null(found)) {
        refuse("The term '", text, "' cannot be read. A term is a column, a:b, a*b, factor(x), ",
               "log(x) or I(x^2). The columns are ", name_some(columns), ".")
      }
      variables <- unique(c(variables, list(found$variable)))
      position <- Position(\(known) identical(known, found$variable), variables)
      formula <- paste0(formula, operator, "v", position, "_")
    }
  }
  names(variables) <- sprintf("v%d_", seq_along(variables))
  list(
    formula = as.formula(formula, env = baseenv()),
    variables = variables,
    columns = unique(unname(vapply(variables, \(variable) variable$column, "")))
  )
}

variable_name <- function(variable) {
  switch(variable$kind,
    column = variable$column,
    I = paste0("I(", variable$column, "^", variable$power, ")"),
    paste0(variable$kind, "(", variable$column, ")")
  )
}

# A factor of the levels in use, with the column's reference level first, if it has one.
as_labelled_factor <- function(x, column, reference = NULL) {
  if (is.numeric(x)) x <- ifelse(is.na(x), NA, sprintf("%.15g", x + 0))
  x <- as_factor(x)
  if (!column %in% names(reference)) return(x)
  first <- reference[[column]]
  if (!first %in% levels(x)) {
    refuse("The reference level '", first, "' of '", column, "' is not among the rows used. ",
           "Choose from ", name_some(levels(x)), ".")
  }
  factor(x, union(first, levels(x)))
}

variable_values <- function(variable, table, reference) {
  x <- table[[variable$column]]
  if (variable$kind == "factor" || (variable$kind == "column" && !is.numeric(x))) {
    x <- as_labelled_factor(x, variable$column, reference)
    # model.matrix() stops at one level, but a constant can simply be dropped as aliased.
    return(if (nlevels(x) > 1) x else rep(1, length(x)))
  }
  name <- variable_name(variable)
  if (!is.numeric(x)) refuse(name, " needs numbers, but '", variable$column, "' holds text.")
  if (variable$kind == "log" && any(x <= 0)) {
    refuse(name, " needs numbers above zero, but '", variable$column, "' goes down to ",
           sprintf("%.6g", min(x)), ". Transform the column yourself, or use it as it is.")
  }
  switch(variable$kind, column = as.double(x), log = log(x), I = x^as.integer(variable$power))
}

# The variables under their stand-in names, for rows without gaps.
term_frame <- function(terms, table, reference = NULL) {
  list2DF(lapply(terms$variables, variable_values, table, reference), nrow(table))
}

# Every column of the model matrix, under its real name. `frame` is a term_frame(), or other rows
# with the same levels. Its attribute "terms" has each column's term.
term_matrix <- function(terms, frame) {
  # Levels get stand-ins too, because one could hold a colon.
  real <- lapply(terms$variables, variable_name)
  factors <- names(Filter(is.factor, frame))
  for (name in factors) {
    numbers <- seq_len(nlevels(frame[[name]]))
    real[paste0(name, numbers)] <- paste0(real[[name]], levels(frame[[name]]))
    levels(frame[[name]]) <- numbers
  }
  real[["(Intercept)"]] <- "(Intercept)"
  contrasts <- if (length(factors)) lapply(frame[factors], \(.) "contr.treatment")
  x <- model.matrix(terms$formula, frame, contrasts.arg = contrasts)
  restore <- \(parts) paste(unlist(real[parts]), collapse = ":")
  dimnames(x) <- list(NULL, vapply(strsplit(colnames(x), ":"), restore, ""))
  by_term <- vapply(strsplit(labels(terms(terms$formula)), ":"), restore, "")
  structure(x, terms = c("(Intercept)", by_term)[attr(x, "assign") + 1])
}

# Given each dropped column's term. A level is never named, since it may be a person's ID.
note_aliased <- function(terms, cause = "constant, or aliased with other terms") {
  if (!length(terms)) return()
  counts <- table(factor(terms, unique(terms)))
  listed <- paste0("'", names(counts), "' (", counts, ifelse(counts > 1, " columns)", " column)"))
  note("aliased", "Dropped as ", cause, ": ", toString(listed), ".")
}

independent_columns <- function(x) {
  decomposition <- qr(x)
  seq_len(ncol(x)) %in% decomposition$pivot[seq_len(decomposition$rank)]
}

# The model matrix, intercept first, without the columns that lm() would find aliased.
# Its attribute "kept" picks the same columns from a term_matrix() of other rows.
build_design <- function(terms, table, reference = NULL) {
  x <- term_matrix(terms, term_frame(terms, table, reference))
  kept <- independent_columns(x)
  note_aliased(attr(x, "terms")[!kept])
  structure(x[, kept, drop = FALSE], kept = kept, terms = attr(x, "terms")[kept])
}
