# Risk ratios for each score and category, from nnet::multinom().
source("exposures.R", local = TRUE)

pb_multinomial <- function(table, scores, outcome, adjust = NULL, age = NULL, reference = NULL,
                           standardise = TRUE, as_published = FALSE) {
  each_model(scores, outcome, function(score, position, label) {
    outcome <- outcome[position]
    table <- as_exposure(table, score, age, standardise)
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, c(terms$columns, outcome), label)
    y <- as_labelled_factor(rows[[outcome]], outcome, reference)
    if (nlevels(y) < 2) {
      refuse("There are no events for ", label, ": '", outcome, "' is '", levels(y), "' in all ",
             nrow(rows), " rows used. Check that column and the gaps in the others.")
    }
    multinomial_tables(y, exposure_design(terms, rows, reference, label), label)
  })
}

multinomial_tables <- function(y, x, label) {
  to_basis <- orthogonaliser(x)
  basis <- x %*% to_basis
  # Indicators, because with a factor of two levels multinom() cuts the logits off at 15.
  indicators <- nnet::class.ind(as.integer(y))
  fit <- nnet::multinom(indicators ~ 0 + basis, Hess = TRUE, trace = FALSE, maxit = 2000,
                        reltol = 1e-16, abstol = 0, MaxNWts = 1e5)
  # vcov() would take a generalised inverse, which hides separation.
  covariance <- tryCatch(solve(fit$Hessian), error = \(error) NA * fit$Hessian)
  back <- diag(nlevels(y) - 1) %x% to_basis
  estimate <- matrix(back %*% c(t(coef(fit))), ncol(x))
  covariance <- back %*% covariance %*% t(back)
  blocks <- apply(matrix(seq_along(estimate), ncol(x)), 2, \(i) covariance[i[-1], i[-1]],
                  simplify = FALSE)
  require_finite(x[, -1, drop = FALSE], estimate[-1, , drop = FALSE], blocks, label,
                 converged = fit$convergence == 0)

  ratios <- with_ratio(tidy(c(estimate), sqrt(diag(covariance))), "risk_ratio")
  coefficients <- keyed(ratios, level = rep(levels(y)[-1], each = ncol(x)),
                        reference = levels(y)[1], term = colnames(x))
  estimates <- coefficients[c(row(estimate)) == 2, names(coefficients) != "term"]
  list(
    estimates = cbind(estimates, n = length(y), events = tabulate(y)[-1]),
    coefficients = coefficients,
    models = data.frame(n = length(y), log_likelihood = -fit$value)
  )
}
