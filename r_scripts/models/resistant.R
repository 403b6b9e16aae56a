# MASS::rlm(). Its summary has no p-values, so they are those of lmtest::coeftest(), from z.

model_rlm <- function() {
  psi <- c("psi.huber", "psi.bisquare", "psi.hampel")
  list(
    fit = utils::getS3method("rlm", "formula", envir = asNamespace("MASS")),
    arguments = c("formula", "data", "weights", "subset", "contrasts", "psi", "k", "c", "scale.est",
                  "k2", "maxit", "acc", "method", "wt.method"),
    functions = mget(psi, asNamespace("MASS")),
    settings = list(psi = psi, method = "M", wt.method = "inv.var"),
    tidy = \(fit) list(
      estimate = coef(fit), covariance = vcov(fit), df = Inf,
      model = list(n = nobs(fit), sigma = fit$s, log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit))
    ),
    robust = function(fit, type, groups) {
      if (!is.null(fit$call$weights) || (!is.null(groups) && isTRUE(type %in% c("HC2", "HC3", "CR2")))) {
        refuse("That robust covariance is not supported for rlm().")
      }
      sandwich_errors(fit, type, groups, df = Inf)
    }
  )
}
