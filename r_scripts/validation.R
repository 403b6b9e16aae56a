# What all validation stages share.
source("common.R", local = TRUE)
source("covariates.R", local = TRUE)

# A stage's result: the tables of fit(score) for every score, with the score's name in front.
each_score <- function(scores, fit) {
  list(tables = stack_tables(lapply(scores, \(score) lapply(fit(score), keyed, score = score))))
}

# Benjamini and Hochberg's, across each table of tests.
with_q_values <- function(result) {
  for (name in intersect(c("estimates", "comparisons"), names(result$tables))) {
    result$tables[[name]]$q_value <- p.adjust(result$tables[[name]]$p_value, "BH")
  }
  result
}

# The terms' columns and these, in the rows that have them. `model` is its name in messages.
complete_rows <- function(table, terms, columns, model) {
  used <- table[unique(c(terms$columns, columns))]
  missing <- lacking(terms, used, columns)
  complete <- rowSums(missing) == 0
  if (all(complete)) return(used)
  where <- name_some(sort(names(used)[colSums(missing) > 0], method = "radix"))
  if (!any(complete)) refuse("No row is complete for ", model, ": values are missing in ", where, ".")
  note("dropped", "For ", model, ", ", counted(sum(!complete), "row(s) was/were", of = nrow(used)),
       " dropped for missing values in ", where, ".")
  used[complete, , drop = FALSE]
}

# What a straight line in age leaves of a score, over the rows that have both.
residualise <- function(table, score, age) {
  y <- table[[score]]
  x <- table[[age]]
  both <- !is.na(x) & !is.na(y)
  if (!any(both)) return(rep(NA_real_, length(y)))
  # Not residuals(), whose rounding would part rows that are equal and so break ties in ranks.
  line <- coef(lm(y ~ x))
  residuals <- y - line[[1]] - x * if (is.na(line[[2]])) 0 else line[[2]]
  if (isTRUE(sd(residuals[both]) < 1e-7 * sd(y[both]))) {
    refuse("Nothing is left of '", score, "' once '", age, "' is taken out.", column = score)
  }
  residuals
}

# Even if they differ by rounding, as 0.3 and 0.1 + 0.2 do.
is_constant <- function(values) {
  !length(values) || diff(range(values)) <= 1e-12 * max(abs(values))
}

refuse_constant <- function(values, score) {
  if (is_constant(values[!is.na(values)])) {
    refuse("The score '", score, "' does not vary. Leave it out.", column = score)
  }
}

# The columns of every regression table: 95% intervals and p from t, or z without `df`.
tidy <- function(estimate, std_error, df = Inf) {
  margin <- qt(0.975, df) * std_error
  data.frame(estimate, std_error, conf_low = estimate - margin, conf_high = estimate + margin,
             p_value = 2 * pt(-abs(estimate / std_error), df), row.names = NULL)
}

# The matrix T for which x %*% T has orthogonal columns of mean square 1; ones in front stay ones.
# Quasi-Newton searches stall on raw columns, and sandwiches square their condition number. T turns
# the coefficients of x %*% T into those of x, and a contrast c of x's becomes c %*% T.
orthogonaliser <- function(x) {
  triangle <- qr.R(qr(x, tol = 0)) / sqrt(nrow(x))
  backsolve(triangle * sign(diag(triangle)), diag(ncol(x)))
}

# The table with these columns in front.
keyed <- function(table, ...) list2DF(c(lapply(list(...), rep_len, nrow(table)), table))

# Each model's tables, one below another.
stack_tables <- function(models) {
  sapply(names(models[[1]]), \(name) stack_rows(lapply(models, `[[`, name)), simplify = FALSE)
}
