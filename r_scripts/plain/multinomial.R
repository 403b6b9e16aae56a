# An effect() for each category but the reference. multinom() stops short of the maximum, and its vcov() is inexact.
category_effects <- function(fit, coefficient, ...) {
  own <- multinom_estimates(fit <- at_maximum(fit))
  finished <- list(coefficients = own$estimate, model = fit$model)
  places <- which(rep_len(colnames(own$x), length(own$estimate)) == coefficient)
  each(seq_along(places), \(k) effect(finished, places[k], ..., level = fit$lev[k + 1], reference = fit$lev[1],
                                      error = sqrt(own$covariance[places[k], places[k]])))
}
