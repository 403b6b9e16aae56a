# Rate ratios for each score, from glm(), with robust errors.
source("exposures.R", local = TRUE)

pb_poisson <- function(table, scores, outcome, adjust = NULL, age = NULL, reference = NULL,
                       standardise = TRUE, baseline = NULL, offset = NULL, id = NULL,
                       independent_rows = as_published && is.null(id), as_published = FALSE) {
  offset <- model_terms(table, NULL, offset)
  classical_leads <- as_published && !allows_for_people(table, id, independent_rows)
  each_model(scores, outcome, function(score, position, label) {
    outcome <- outcome[position]
    table <- as_exposure(table, score, age, standardise)
    terms <- model_terms(table, c(score, age, baseline[position]), adjust)
    rows <- complete_rows(table, terms, c(outcome, offset$columns), label)
    keep <- informative_rows(rows, terms, outcome, reference, label)
    x <- exposure_design(terms, rows[keep, ], reference, label)
    person <- repeated_people(table, rows, id, independent_rows, label)[keep]
    rows <- rows[keep, ]
    known <- rowSums(term_matrix(offset, rows)[, -1, drop = FALSE])
    fit <- fit_poisson(rows[[outcome]], x, known, label)
    found <- poisson_coefficients(fit, person, classical_leads, label)

    counts <- data.frame(n = length(keep), events = sum(fit$y > 0))
    dispersion <- NA_real_
    if (fit$df.residual > 0) dispersion <- sum(residuals(fit, "pearson")^2) / fit$df.residual
    list(
      estimates = cbind(with_ratio(found[2, 1:6], "rate_ratio"), counts, found[2, -(1:6)],
                        attr(table, "unit")),
      coefficients = keyed(found[!grepl("conf_", names(found))], term = colnames(x)),
      models = cbind(counts, log_likelihood = c(logLik(fit)), dispersion,
                     clusters = count_clusters(person))
    )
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

# The leading errors, with the other kind beside them.
poisson_coefficients <- function(fit, person, classical_leads, label) {
  classical <- wald_tidy(coef(fit), vcov(fit))
  classical[2, c("conf_low", "conf_high")] <- as.list(score_interval(fit, label))
  if (classical_leads) {
    robust <- tidy(coef(fit), plain_errors(sandwich::sandwich(fit), vcov(fit)))
    note_difference(robust$std_error[2], classical$std_error[2], label, TRUE)
    return(cbind(classical, robust_std_error = robust$std_error, robust_p_value = robust$p_value))
  }
  if (is.null(person)) person <- seq_along(fit$y) else refuse_few(person, label)
  robust <- robust_tidy(coef(fit), sandwich::estfun(fit), model.matrix(fit) * sqrt(fit$weights),
                        vcov(fit), diag(length(coef(fit))), person, label)
  note_difference(robust$std_error[2], classical$std_error[2], label, FALSE)
  beside(robust, classical, "classical_")
}

score_interval <- function(fit, label) {
  if (getRversion() < "4.4") loadNamespace("MASS") # which had the profile of a glm until then
  # confint()'s own steps are too long to interpolate between where events are few.
  step <- if (sum(fit$y > 0) < 100) 0.05 else 0.5
  tryCatch(
    confint(suppressWarnings(profile(fit, which = 2, del = step, maxsteps = 1000)), parm = 2),
    error = function(error) {
      note("caution", "For ", label, ", the profile interval could not be found.")
      c(NA_real_, NA_real_)
    }
  )
}
