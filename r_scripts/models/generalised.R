# stats::glm().

FAMILIES <- c("gaussian", "binomial", "poisson", "quasibinomial", "quasipoisson", "Gamma", "inverse.gaussian")
LINKS <- c("identity", "log", "logit", "probit", "cloglog", "cauchit", "sqrt", "inverse", "1/mu^2")

model_glm <- function() {
  list(
    fit = stats::glm,
    arguments = c("formula", "family", "data", "weights", "subset", "start", "offset", "control",
                  "contrasts", "epsilon", "maxit", "method"),
    functions = mget(c(FAMILIES, "glm.control"), asNamespace("stats")),
    settings = list(family = c(FAMILIES, LINKS, "mu"), method = "glm.fit"),
    tidy = tidy_glm,
    robust = \(fit, type, groups) sandwich_errors(fit, type, groups, df = Inf)
  )
}

tidy_glm <- function(fit) {
  fixed <- fit$family$family %in% c("binomial", "poisson")
  list(
    estimate = coef(fit), covariance = vcov(fit, complete = FALSE), df = if (fixed) Inf else df.residual(fit),
    model = list(
      n = nobs(fit), df_residual = df.residual(fit), deviance = deviance(fit), df_null = fit$df.null,
      null_deviance = fit$null.deviance, dispersion = summary(fit)$dispersion,
      log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit)
    )
  )
}
