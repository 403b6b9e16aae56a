# As effect(), with Bell and McCaffrey's CR2 error and Satterthwaite's degrees of freedom. For least squares these are
# clubSandwich::coef_test(fit, "CR2", cluster)'s. A glm gets them from the weighted regression that its fit ends with.
robust_effect <- function(fit, coefficient, ..., cluster = seq_len(nobs(fit))) {
  root <- if (inherits(fit, "glm")) sqrt(fit$weights) else 1
  x <- root * model.matrix(fit)[, names(na.omit(coef(fit))), drop = FALSE]
  residuals <- root * as.numeric(fit$residuals)
  q <- qr.Q(decomposition <- qr(x, tol = 0))
  wanted <- backsolve(qr.R(decomposition), colnames(x) == coefficient, transpose = TRUE)
  parts <- sapply(split(seq_along(residuals), cluster, drop = TRUE), function(rows) {
    z <- q[rows, , drop = FALSE]
    rest <- eigen(diag(ncol(q)) - crossprod(z), symmetric = TRUE)
    w <- z %*% rest$vectors %*% (crossprod(rest$vectors, wanted) * ifelse(rest$values > 1e-6, abs(rest$values)^-0.5, 0))
    c(sum(w * residuals[rows]), sum(w^2), crossprod(z, w))
  })
  shared <- parts[-(1:2), , drop = FALSE]
  diagonal <- parts[2, ] - colSums(shared^2)
  df <- sum(diagonal)^2 / (sum(diagonal^2) + sum(tcrossprod(shared)^2) - sum(colSums(shared^2)^2))
  effect(fit, coefficient, ..., df = df, error = sqrt(sum(parts[1, ]^2)))
}
