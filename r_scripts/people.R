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

# An optimiser for lme4, with one random intercept. Unbalanced groups can give the deviance two
# minima, and lme4's own optimisers stop in the nearer. This refines every dip of a grid.
lowest_minimum <- function(par, fn, lower, upper, control) {
  deviance <- \(point) fn(sqrt(expm1(point)))
  grid <- c(0, 0.01 * 1.25^(0:31))
  heights <- vapply(grid, deviance, 0)
  edges <- c(0, grid, 25)
  dips <- which(diff(sign(diff(c(Inf, heights, Inf)))) > 0)
  points <- c(0, vapply(dips, \(i) optimize(deviance, edges[i + c(0, 2)], tol = 1e-9)$minimum, 0))
  heights <- vapply(points, deviance, 0)
  list(par = sqrt(expm1(points[which.min(heights)])), fval = min(heights), conv = 0)
}

# A variance of zero is a valid answer, so lme4 need not warn of it.
control_with <- function(optimizer) {
  lme4::lmerControl(optimizer, restart_edge = FALSE, calc.derivs = FALSE,
                    check.conv.singular = "ignore", check.scaleX = "ignore")
}
