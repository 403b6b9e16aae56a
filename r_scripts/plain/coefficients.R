# Every coefficient of a fit, with 95% intervals and p from t, or from z without `df`.
coefficient_tables <- function(fit, covariance = vcov(fit), df = Inf) {
  estimate <- coef(fit)
  std_error <- sqrt(diag(covariance))
  margin <- qt(0.975, df) * std_error
  list(tables = list(coefficients = data.frame(
    term = names(estimate), estimate, std_error, statistic = estimate / std_error,
    p_value = 2 * pt(-abs(estimate / std_error), df), conf_low = estimate - margin, conf_high = estimate + margin
  )))
}
