# Relative risk ratios for each score and category, from nnet::multinom().
source("exposures.R", local = TRUE)
source("models/multinomial.R", local = TRUE)

pb_multinomial <- function(table, scores, outcome, adjust = NULL, age = NULL, reference = NULL,
                           standardise = TRUE, id = NULL,
                           independent_rows = as_published && is.null(id), as_published = FALSE, by = NULL,
                           weights = NULL, psu = NULL, survey_strata = NULL, lonely_psu = "fail") {
  sample <- sample_of(table, weights, psu, survey_strata, lonely_psu, id, independent_rows)
  adjust <- within_groups(adjust, by)
  each_exposure(sample, scores, outcome, age, standardise, by, function(table, score, position, label, unit) {
    outcome <- outcome[position]
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, terms, outcome, label)
    y <- as_labelled_factor(rows[[outcome]], outcome, reference)
    if (nlevels(y) < 2) {
      refuse("There are no events for ", label, ": '", outcome, "' is '", levels(y), "' in all ",
             nrow(rows), " rows used. Check that column and what the others lack.")
    }
    x <- exposure_design(terms, rows, reference, label)
    person <- repeated_people(table, rows, id, independent_rows, label)
    # Indicators, because with a factor of two levels multinom() cuts the logits off at 15.
    data <- model_data(terms, rows, reference)
    data[[outcome]] <- nnet::class.ind(as.integer(y))
    formula <- model_formula(terms, rows, reference, as.name(outcome))
    fit <- do.call(nnet::multinom, c(list(formula, data, weights = weights_of(sample, rownames(rows)), na.action = used_levels), MULTINOM_CONTROL))
    multinomial_tables(at_maximum(fit), y, x, person, unit, sample, rownames(rows), label)
  })
}

multinomial_tables <- function(fit, y, x, person, unit, sample, rows, label) {
  own <- multinom_estimates(fit)
  estimate <- matrix(na.omit(own$estimate), ncol(x))
  covariance <- own$covariance
  blocks <- apply(matrix(seq_along(estimate), ncol(x)), 2, \(i) covariance[i[-1], i[-1]],
                  simplify = FALSE)
  require_finite(x[, -1, drop = FALSE], estimate[-1, , drop = FALSE], blocks, label,
                 converged = fit$convergence == 0)

  p <- fitted(fit)
  scores <- function(observed) {
    do.call(cbind, lapply(2:ncol(p), \(k) own$basis * (observed[, k] - p[, k])))
  }
  influence <- c(fit$weights) * scores(col(p) == as.integer(y)) %*% own$on_basis %*% t(own$back)
  checks <- data.frame(log_likelihood = -fit$value, clusters = count_clusters(person))
  found <- wald_tidy(c(estimate), covariance)
  if (is_survey(sample)) {
    found <- survey_tidy(sample, c(estimate), influence, rows, label)
    checks[] <- NA_real_
  } else if (!is.null(person)) {
    refuse_few(person, label)
    # A row's information is the expected square of its score, over the categories.
    weighted <- lapply(seq_len(ncol(p)), \(k) scores(col(p) == k) * sqrt(p[, k]))
    found <- robust_tidy(c(estimate), scores(col(p) == as.integer(y)), do.call(rbind, weighted), own$on_basis,
                         own$back, person, label)
  }
  ratios <- with_ratio(found, "relative_risk_ratio")
  coefficients <- keyed(ratios, level = rep(levels(y)[-1], each = ncol(x)),
                        reference = levels(y)[1], term = colnames(x))
  estimates <- coefficients[c(row(estimate)) == 2, names(coefficients) != "term"]
  tables <- list(
    estimates = cbind(estimates, n = length(y), events = tabulate(y)[-1], unit),
    coefficients = coefficients,
    models = data.frame(n = length(y), checks)
  )
  list(tables = tables, rows = rows, influence = \() influence[, c(row(estimate)) == 2])
}
