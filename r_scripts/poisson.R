# Rate ratios for each score, from glm(), with robust errors.
source("exposures.R", local = TRUE)

pb_poisson <- function(table, scores, outcome, adjust = NULL, age = NULL, reference = NULL,
                       standardise = TRUE, baseline = NULL, offset = NULL, id = NULL,
                       independent_rows = as_published && is.null(id), as_published = FALSE, by = NULL,
                       weights = NULL, psu = NULL, survey_strata = NULL, lonely_psu = "fail") {
  sample <- sample_of(table, weights, psu, survey_strata, lonely_psu, id, independent_rows)
  adjust <- within_groups(adjust, by)
  offset <- model_terms(table, NULL, offset)
  classical_leads <- as_published && !allows_for_people(table, id, independent_rows)
  each_exposure(sample, scores, outcome, age, standardise, by, function(table, score, position, label, unit) {
    outcome <- outcome[position]
    terms <- model_terms(table, c(score, age, baseline[position]), adjust)
    rows <- complete_rows(table, terms, c(outcome, offset$columns), label)
    keep <- informative_rows(rows, terms, outcome, reference, label)
    x <- exposure_design(terms, rows[keep, ], reference, label)
    person <- repeated_people(table, rows, id, independent_rows, label)[keep]
    rows <- rows[keep, ]
    term_matrix(offset, rows) # refuses the logarithm of zero
    known <- lapply(offset$variables, \(term) call("offset", term))
    formula <- model_formula(terms, rows, reference, as.name(outcome), known)
    fit <- fit_poisson(formula, model_data(terms, rows, reference), weights_of(sample, rownames(rows)), x, label)
    influence <- \() sandwich::estfun(fit) %*% vcov(fit, complete = FALSE)
    found <- if (is_survey(sample)) {
      survey_tidy(sample, coef(fit, complete = FALSE), influence(), rownames(rows), label)
    } else {
      poisson_coefficients(fit, person, classical_leads, label)
    }

    counts <- data.frame(n = length(keep), events = sum(fit$y > 0))
    dispersion <- NA_real_
    if (fit$df.residual > 0) dispersion <- sum(residuals(fit, "pearson")^2) / fit$df.residual
    checks <- data.frame(log_likelihood = c(logLik(fit)), dispersion, clusters = count_clusters(person))
    if (is_survey(sample)) checks[] <- NA_real_
    tables <- list(
      estimates = cbind(with_ratio(found[2, 1:6], "rate_ratio"), counts, found[2, -(1:6)], unit),
      coefficients = keyed(found[!grepl("conf_", names(found))], term = colnames(x)),
      models = cbind(counts, checks)
    )
    list(tables = tables, rows = rownames(rows), influence = \() influence()[, 2])
  })
}

fit_poisson <- function(formula, data, w, design, label) {
  # With so small an epsilon glm() misses aliased columns, unless they are zero.
  kept <- attr(design, "kept")
  zeroing <- \(x, ...) glm.fit(x * kept[col(x)], ...)
  # Its warnings are of divergence, which require_finite() turns into an error.
  fit_from <- \(start) suppressWarnings(eval(bquote(
    glm(formula, poisson, data, .(w), start = start, epsilon = 1e-11, maxit = 100, method = zeroing)
  )))
  fit <- fit_from(NULL)
  slopes <- which(kept)[-1]
  require_finite(design[, -1, drop = FALSE], coef(fit)[slopes], list(vcov(fit)[slopes, slopes]), label,
                 fit$converged)
  # glm()'s standard errors come from the weights before its last step, so take one more.
  fit_from(replace(coef(fit), !kept, 0))
}

# The leading errors, with the other kind beside them.
poisson_coefficients <- function(fit, person, classical_leads, label) {
  estimate <- coef(fit, complete = FALSE)
  covariance <- vcov(fit, complete = FALSE)
  classical <- wald_tidy(estimate, covariance)
  classical[2, c("conf_low", "conf_high")] <- as.list(score_interval(fit, label))
  if (classical_leads) {
    # sandwich::sandwich(fit), in an order that keeps the digits of collinear columns.
    hc0 <- crossprod(sandwich::estfun(fit) %*% covariance)
    robust <- tidy(estimate, plain_errors(hc0, covariance))
    note_difference(robust$std_error[2], classical$std_error[2], label, TRUE)
    return(cbind(classical, robust_std_error = robust$std_error, robust_p_value = robust$p_value))
  }
  if (is.null(person)) person <- seq_along(fit$y) else refuse_few(person, label)
  weighted <- model.matrix(fit)[, !is.na(coef(fit))] * sqrt(fit$weights)
  robust <- robust_tidy(estimate, sandwich::estfun(fit), weighted, covariance, diag(length(estimate)),
                        person, label)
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
