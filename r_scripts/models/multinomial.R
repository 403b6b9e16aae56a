# nnet::multinom(), searching for as long as it gains anything.

model_multinom <- function() {
  tight <- list(Hess = TRUE, trace = FALSE, maxit = 10000, reltol = 1e-16, abstol = 0, MaxNWts = 1e6)
  list(
    fit = nnet::multinom,
    arguments = c("formula", "data", "weights", "subset", "contrasts", names(tight)),
    adjust = function(call) {
      call[c(names(tight), "model")] <- c(tight, TRUE)
      call
    },
    tidy = tidy_multinom
  )
}

# multinom() shares an effect out among aliased columns. Here the first takes it all, as in lm().
# vcov() would take a generalised inverse, which shrinks the errors of badly scaled covariates.
tidy_multinom <- function(fit) {
  x <- model.matrix(terms(fit), fit$model, fit$contrasts)
  by_level <- t(rbind(coef(fit)))
  counted <- x * c(fit$weights > 0)
  estimate <- setNames(c(qr.coef(qr(counted), counted %*% by_level)), rownames(fit$Hessian))
  kept <- !is.na(estimate)
  levels <- rownames(coef(fit))
  list(
    estimate = estimate, covariance = chol2inv(chol(fit$Hessian[kept, kept])), df = Inf,
    keys = if (length(levels)) list(level = rep(levels, each = ncol(x)), term = rep(colnames(x), length(levels))),
    model = list(n = nrow(x), edf = fit$edf, deviance = deviance(fit),
                 log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit))
  )
}
