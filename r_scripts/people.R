# What the stages with a score as the outcome share.
source("clusters.R", local = TRUE)

refuse_exact_fit <- function(residuals, values, df, score) {
  if (df < 1 || sd(residuals) < 1e-7 * sd(values)) {
    refuse("The model fits '", score, "' exactly, which leaves no error to estimate. ",
           "It needs more rows, or fewer covariates.")
  }
}

contrast_errors <- function(contrasts, covariance) {
  sqrt(rowSums(contrasts %*% as.matrix(covariance) * contrasts))
}
