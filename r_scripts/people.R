# What the stages with a score as the outcome share.
source("survey_sample.R", local = TRUE)

refuse_exact_fit <- function(residuals, values, df, score) {
  if (df < 1 || sd(residuals) < 1e-7 * sd(values)) {
    refuse("The model fits '", score, "' exactly, which leaves no error to estimate. ",
           "It needs more rows, or fewer covariates.")
  }
}

# The columns of x, less the terms that are wholly aliased. `terms` has each column's. A term that loses
# only some columns would give an effect that depends on its levels' names.
separable_terms <- function(effects, x, terms, label, what, example = "each wave is a batch of its own") {
  staying <- terms %in% terms[independent_columns(x)]
  if (all(estimable(effects, x))) return(staying)
  if (!all(estimable(effects[, staying, drop = FALSE], x[, staying, drop = FALSE]))) {
    refuse("For ", label, ", the covariates cannot be told from ", what, ", as when ", example, ". Give ",
           opt("adjust"), " fewer terms.")
  }
  note("caution", "For ", label, ", a covariate cannot be told from ", what, ". It was dropped, so the estimate ",
       "includes any effect that it has.")
  staying
}

contrast_errors <- function(contrasts, covariance) {
  sqrt(rowSums(contrasts %*% as.matrix(covariance) * contrasts))
}

# The rows, with further columns for a model's formula. Their names start with a dot.
with_columns <- function(rows, ...) {
  more <- Filter(length, list(...))
  for (name in names(more)) {
    if (name %in% names(rows)) refuse("In R, no column can be called '", name, "'. Rename it.", column = name)
    rows[[name]] <- more[[name]]
  }
  rows
}

# lme4 and clubSandwich square the condition number of the design, and so lose half its digits.
needs_orthogonal_columns <- function(x) {
  if (kappa(t(t(x) / sqrt(colSums(x^2))), exact = TRUE) < 1000) return(FALSE)
  note("info", "The covariates are almost collinear, as a year and its square are, so lme4 was given ",
       "orthogonal columns for the same model.")
  TRUE
}
