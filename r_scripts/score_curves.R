# Kaplan-Meier curves for the paper's groups, which are cut half an SD from the mean.
# `survival` has a row for each event time. `curves` is at round times, and only it is weighted.
score_curves <- function(y, z, weights = NULL, cluster = NULL) {
  z <- round(z, 9) # so that rounding cannot move a score that lies on a cut
  groups <- Filter(any, list(low = z < -0.5, middle = abs(z) <= 0.5, high = z > 0.5))
  grid <- round_times(if (ncol(y) == 3) min(y[, 1]) else 0, max(y[, ncol(y) - 1]))
  if (is.null(cluster) && !is.null(weights)) cluster <- seq_along(z)
  stack_tables(Map(function(group, chosen) {
    curve <- survival::survfit(y[chosen] ~ 1, se.fit = FALSE, timefix = FALSE)
    steps <- with(curve, data.frame(time, at_risk = n.risk, events = n.event, survival = surv))
    list(
      groups = data.frame(group, n = sum(chosen), events = sum(steps$events),
                          last_time = max(steps$time)),
      survival = keyed(steps[steps$events > 0, ], group = group),
      curves = keyed(read_off(y[chosen], grid, weights[chosen], cluster[chosen]), group = group)
    )
  }, names(groups), groups))
}

# Ten times to a tick, from a tick at or before the start. Ticks lie 1, 2 or 5 times a power of ten apart.
round_times <- function(start, end) {
  span <- if (end > start) end - start else 1
  power <- floor(log10(span / 6))
  step <- Find(\(step) step * 10^power * 6 >= span, c(1, 2, 5, 10))
  counts <- step * (floor(start / (step * 10^power)) * 10 + 0:70)
  times <- counts * 10^max(power - 1, 0) / 10^max(1 - power, 0) # 3 * 0.1 is not 0.3
  times[times <= end]
}

read_off <- function(y, grid, w, unit) {
  curve <- if (is.null(unit)) {
    survival::survfit(y ~ 1, timefix = FALSE)
  } else {
    survival::survfit(y ~ 1, weights = w, cluster = unit, robust = TRUE, timefix = FALSE)
  }
  at <- findInterval(grid, curve$time) + 1
  survival <- c(1, curve$surv)[at]
  limit <- \(values) ifelse(survival > 0, c(1, values)[at], NA_real_)
  entry <- if (ncol(y) == 3) y[, 1] else -Inf
  at_risk <- vapply(grid, \(t) sum((entry < t | entry == grid[1]) & y[, ncol(y) - 1] >= t), 0L)
  data.frame(time = grid, at_risk, survival, conf_low = limit(curve$lower), conf_high = limit(curve$upper))
}
