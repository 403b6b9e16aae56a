# Optimisers for lme4, whose own stop early, and rptR with one of them.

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
                    check.conv.singular = "ignore", check.scaleX = "ignore", check.rankX = "silent.drop.cols")
}

# For any terms. Changing the signs of a column of a Cholesky factor changes no variance, so this
# drops lme4's bounds, at which its searches can stick, and starts again until nothing is gained.
to_the_optimum <- function(par, fn, lower, upper, control) {
  diagonal <- lower == 0
  bounded <- \(theta) theta * ifelse(theta[diagonal] < 0, -1, 1)[cumsum(diagonal)]
  tight <- list(xtol_rel = 1e-9, xtol_abs = 1e-9, ftol_abs = 0, maxeval = 1e5)
  best <- list(par = par, fval = Inf)
  for (round in 1:10) {
    # Its first steps are in proportion to the start, unless that is zero.
    start <- ifelse(abs(best$par) < 1e-4, 0, best$par)
    found <- lme4::nloptwrap(start, \(theta) fn(bounded(theta)), -Inf * (par^0), Inf * (par^0), tight)
    gain <- best$fval - found$fval
    if (gain > 0) best <- found
    if (gain < 1e-8) break
  }
  # Without bounds, a zero is only approached.
  zeroed <- replace(bounded(best$par), abs(best$par) < 1e-5, 0)
  par <- if (fn(zeroed) < best$fval + 1e-10) zeroed else bounded(best$par)
  list(par = par, fval = fn(par), conv = 0)
}

# lme4::refit() takes an optimiser only by name, which it looks for on the search path. The caller
# detaches "pacebridge".
offer_optimizer <- function(name) attach(mget(name, inherits = TRUE), name = "pacebridge", warn.conflicts = FALSE)

# rptR::rpt(), with an optimiser that is on offer.
rpt_with <- function(optimizer, ...) {
  # rptR hands `control` to its null model, lm(), too, and prints a heading for its progress bar.
  muffle <- \(w) if (grepl("control", conditionMessage(w))) invokeRestart("muffleWarning")
  arguments <- list(..., datatype = "Gaussian", control = control_with(optimizer))
  withCallingHandlers(capture.output(found <- do.call(rptR::rpt, arguments)), warning = muffle)
  found
}

# rptR's test that a variance is zero. There, rounding alone would decide between 1 and one half.
boundary_p_value <- function(ratio) ifelse(ratio > 1e-8, pchisq(ratio, 1, lower.tail = FALSE) / 2, 1)
