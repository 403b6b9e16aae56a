# nnet::multinom(), searching for as long as it gains anything.

MULTINOM_CONTROL <- list(Hess = FALSE, model = TRUE, trace = FALSE, maxit = 2000, reltol = 1e-16, abstol = 0, MaxNWts = 1e6)

model_multinom <- function() {
  list(
    fit = nnet::multinom,
    arguments = c("formula", "data", "weights", "subset", "contrasts", names(MULTINOM_CONTROL)),
    adjust = function(call) {
      call[names(MULTINOM_CONTROL)] <- MULTINOM_CONTROL
      call
    },
    tidy = \(fit) tidy_multinom(at_maximum(fit))
  )
}

# Its quasi-Newton search stalls on covariates of unlike scales, such as age and its square. So
# start it again after a Newton step on its own Hessian, until that step is negligible.
at_maximum <- function(fit) {
  call <- getCall(fit)
  call[[1]] <- nnet::multinom
  for (attempt in 1:10) {
    own <- multinom_estimates(fit)
    residuals <- if (ncol(fit$residuals) > 1) fit$residuals[, -1] else fit$residuals
    gradient <- c(crossprod(own$basis, c(fit$weights) * residuals))
    step <- c(own$on_basis %*% gradient)
    gain <- sum(step * gradient)
    if (!isTRUE(gain > 1e-16)) break
    if (gain < 1e-4) call$maxit <- 0 # the search would only follow rounding
    free <- tail(which(row(matrix(fit$wts, ncol(own$x) + 1)) > 1), length(own$estimate))
    free <- free[!is.na(own$estimate)]
    call$Wts <- replace(fit$wts, free, fit$wts[free] + own$back %*% step)
    again <- eval(call, environment(terms(fit)))
    if (again$value > fit$value + 1e-6) break
    fit <- again
  }
  fit$convergence <- as.integer(!isTRUE(gain < 1e-10))
  fit
}

# multinom() shares an effect out among aliased columns. Here the first takes it all, as in lm().
# vcov() would take a generalised inverse, which hides separation, and shrinks the errors of
# covariates of unlike scales. So the Hessian is taken on orthogonal columns, and inverted.
multinom_estimates <- function(fit) {
  x <- model.matrix(terms(fit), fit$model, fit$contrasts)
  decomposition <- qr(x * c(fit$weights > 0))
  by_level <- t(rbind(coef(fit)))
  if (decomposition$rank < ncol(x)) by_level <- qr.coef(decomposition, c(fit$weights > 0) * x %*% by_level)
  kept <- !is.na(by_level[, 1])
  to_basis <- solve(qr.R(decomposition)[seq_len(sum(kept)), seq_len(sum(kept))], tol = 0)
  basis <- x
  basis[, kept] <- x[, kept, drop = FALSE] %*% to_basis
  hessian <- nnet:::multinomHess(fit, basis)
  information <- hessian[kept, kept, drop = FALSE]
  on_basis <- tryCatch(solve(information), error = \(error) NA * information)
  back <- diag(ncol(by_level)) %x% to_basis
  list(x = x, basis = basis[, kept, drop = FALSE], on_basis = on_basis, back = back,
       estimate = setNames(c(by_level), rownames(hessian)), covariance = back %*% on_basis %*% t(back))
}

tidy_multinom <- function(fit) {
  if (fit$convergence) note("caution", "multinom() did not converge.")
  own <- multinom_estimates(fit)
  levels <- rownames(coef(fit))
  list(
    estimate = own$estimate, covariance = own$covariance, df = Inf,
    keys = if (length(levels)) list(level = rep(levels, each = ncol(own$x)), term = rep(colnames(own$x), length(levels))),
    model = list(n = nrow(own$x), edf = fit$edf, deviance = deviance(fit),
                 log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit))
  )
}
