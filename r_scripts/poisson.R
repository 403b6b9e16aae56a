# Rate ratios for each score, from glm(), with profile-likelihood intervals.
source("exposures.R", local = TRUE)

pb_poisson <- function(table, scores, outcome, adjust = NULL, age = NULL, reference = NULL,
                       standardise = TRUE, baseline = NULL, offset = NULL, as_published = FALSE) {
  offset <- parse_terms(offset, names(table))
  each_model(scores, outcome, function(score, position, label) {
    outcome <- outcome[position]
    table <- as_exposure(table, score, age, standardise)
    terms <- model_terms(table, c(score, age, baseline[position]), adjust)
    rows <- complete_rows(table, c(terms$columns, outcome, offset$columns), label)
    n <- nrow(rows)
    rows <- rows[informative_rows(rows, terms, outcome, reference, label), ]
    x <- exposure_design(terms, rows, reference, label)
    known <- rowSums(term_matrix(offset, term_frame(offset, rows))[, -1, drop = FALSE])
    poisson_tables(fit_poisson(rows[[outcome]], x, known, label), colnames(x), n, label)
  })
}

fit_poisson <- function(y, x, known, label) {
  columns <- unname(x) # confint() finds columns by name, and ours may repeat
  # Its warnings are of divergence, which require_finite() turns into an error.
  fit_from <- \(start) suppressWarnings(
    glm(y ~ 0 + columns + offset(known), poisson, start = start, epsilon = 1e-11, maxit = 100)
  )
  fit <- fit_from(NULL)
  require_finite(x[, -1, drop = FALSE], coef(fit)[-1], list(vcov(fit)[-1, -1]), label,
                 fit$converged)
  # glm()'s standard errors come from the weights before its last step, so take one more.
  fit_from(coef(fit))
}

poisson_tables <- function(fit, terms, n, label) {
  wald <- tidy(coef(fit), sqrt(diag(vcov(fit))))
  robust <- tidy(coef(fit), robust_errors(sandwich::sandwich(fit), vcov(fit)))
  beside <- data.frame(robust_std_error = robust$std_error, robust_p_value = robust$p_value)
  effect <- wald[2, ]
  effect[c("conf_low", "conf_high")] <- as.list(score_interval(fit, label))

  dispersion <- NA_real_
  if (fit$df.residual > 0) dispersion <- sum(residuals(fit, "pearson")^2) / fit$df.residual
  if (isTRUE(dispersion > 1.5)) {
    message("For ", label, ", the counts vary ", sprintf("%.1f", dispersion), " times as much as ",
            "Poisson counts, so the interval is too narrow. See robust_std_error.")
  }
  counts <- data.frame(n, events = sum(fit$y > 0))
  list(
    estimates = cbind(with_ratio(effect, "rate_ratio"), counts, beside[2, ]),
    coefficients = keyed(cbind(wald[c("estimate", "std_error", "p_value")], beside), term = terms),
    models = cbind(counts, log_likelihood = c(logLik(fit)), dispersion)
  )
}

score_interval <- function(fit, label) {
  if (getRversion() < "4.4") loadNamespace("MASS") # which had the profile of a glm until then
  # confint()'s own steps are too long to interpolate between where events are few.
  step <- if (sum(fit$y > 0) < 100) 0.05 else 0.5
  tryCatch(
    confint(suppressWarnings(profile(fit, which = 2, del = step, maxsteps = 1000)), parm = 2),
    error = function(error) {
      message("For ", label, ", the profile interval could not be found.")
      c(NA_real_, NA_real_)
    }
  )
}
