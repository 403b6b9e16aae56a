# stats::lm().

model_lm <- function() {
  list(
    fit = stats::lm,
    arguments = c("formula", "data", "subset", "weights", "contrasts", "offset"),
    tidy = tidy_lm,
    robust = sandwich_errors
  )
}

tidy_lm <- function(fit) {
  found <- summary(fit)
  f <- found$fstatistic %||% c(NA, 0, NA)
  list(
    estimate = coef(fit), covariance = vcov(fit, complete = FALSE), df = df.residual(fit),
    model = list(
      n = nobs(fit), df_residual = df.residual(fit), sigma = found$sigma,
      r_squared = found$r.squared, adj_r_squared = found$adj.r.squared,
      statistic = f[1], df = f[2], p_value = pf(f[1], f[2], f[3], lower.tail = FALSE),
      log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit)
    )
  )
}
