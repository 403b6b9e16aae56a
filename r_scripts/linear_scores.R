# A score as the outcome of lm(): what age-trend and associate share.
source("people.R", local = TRUE)

# A tidy table of contrasts of the columns `x` of the fit, and the rows' influences on them.
# Errors are a survey's, or else CR2 on the clusters, or else classical.
linear_contrasts <- function(fit, x, contrasts, rows, sample, cluster, score, label) {
  refuse_exact_fit(residuals(fit), fitted(fit) + residuals(fit), fit$df.residual, score)
  estimate <- drop(contrasts %*% na.omit(coef(fit)))
  # As predict() finds errors, from the QR decomposition, which keeps more digits than vcov().
  solved <- backsolve(fit$qr$qr, t(contrasts), fit$rank, transpose = TRUE)
  influence <- (qr.Q(fit$qr)[, seq_len(fit$rank)] * weighted.residuals(fit)) %*% solved
  found <- if (is_survey(sample)) {
    survey_tidy(sample, estimate, influence, rows, label)
  } else if (is.null(cluster)) {
    data.frame(tidy(estimate, sigma(fit) * sqrt(colSums(solved^2)), fit$df.residual), df = fit$df.residual)
  } else {
    refuse_few(cluster, label)
    robust_least_squares(estimate, x, residuals(fit), contrasts, cluster, label)
  }
  list(found = found, influence = influence)
}
