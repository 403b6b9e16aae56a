# Relative risk ratios for each score and category, from nnet::multinom().
source("exposures.R", local = TRUE)
source("models/multinomial.R", local = TRUE)

pb_multinomial <- function(table, scores, outcome, adjust = NULL, age = NULL, reference = NULL,
                           standardise = TRUE, id = NULL,
                           independent_rows = as_published && is.null(id), as_published = FALSE) {
  each_model(scores, outcome, function(score, position, label) {
    outcome <- outcome[position]
    table <- as_exposure(table, score, age, standardise)
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, terms, outcome, label)
    y <- as_labelled_factor(rows[[outcome]], outcome, reference)
    if (nlevels(y) < 2) {
      refuse("There are no events for ", label, ": '", outcome, "' is '", levels(y), "' in all ",
             nrow(rows), " rows used. Check that column and the gaps in the others.")
    }
    x <- exposure_design(terms, rows, reference, label)
    person <- repeated_people(table, rows, id, independent_rows, label)
    # Indicators, because with a factor of two levels multinom() cuts the logits off at 15.
    data <- model_data(terms, rows, reference)
    data[[outcome]] <- nnet::class.ind(as.integer(y))
    formula <- model_formula(terms, rows, reference, as.name(outcome))
    fit <- do.call(nnet::multinom, c(list(formula, data, na.action = used_levels), MULTINOM_CONTROL))
    multinomial_tables(at_maximum(fit), y, x, person, attr(table, "unit"), label)
  })
}

multinomial_tables <- function(fit, y, x, person, unit, label) {
  own <- multinom_estimates(fit)
  estimate <- matrix(na.omit(own$estimate), ncol(x))
  covariance <- own$covariance
  blocks <- apply(matrix(seq_along(estimate), ncol(x)), 2, \(i) covariance[i[-1], i[-1]],
                  simplify = FALSE)
  require_finite(x[, -1, drop = FALSE], estimate[-1, , drop = FALSE], blocks, label,
                 converged = fit$convergence == 0)

  found <- wald_tidy(c(estimate), covariance)
  if (!is.null(person)) {
    refuse_few(person, label)
    p <- fitted(fit)
    scores <- function(observed) {
      do.call(cbind, lapply(2:ncol(p), \(k) own$basis * (observed[, k] - p[, k])))
    }
    # A row's information is the expected square of its score, over the categories.
    weighted <- lapply(seq_len(ncol(p)), \(k) scores(col(p) == k) * sqrt(p[, k]))
    found <- robust_tidy(c(estimate), scores(col(p) == as.integer(y)), do.call(rbind, weighted), own$on_basis,
                         own$back, person, label)
  }
  ratios <- with_ratio(found, "relative_risk_ratio")
  coefficients <- keyed(ratios, level = rep(levels(y)[-1], each = ncol(x)),
                        reference = levels(y)[1], term = colnames(x))
  estimates <- coefficients[c(row(estimate)) == 2, names(coefficients) != "term"]
  list(
    estimates = cbind(estimates, n = length(y), events = tabulate(y)[-1], unit),
    coefficients = coefficients,
    models = data.frame(n = length(y), log_likelihood = -fit$value,
                        clusters = count_clusters(person))
  )
}
