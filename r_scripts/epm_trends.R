# Curves of epigenetic age e against chronological age t.

# Fits a + b * f(c): the best c of the grid, refined to where the profile RSS is level.
profile_curve <- function(e, f, derivative, grid) {
  line <- function(c, y = e) lm.fit(cbind(1, f(c)), y, tol = 1e-12)
  descent <- function(c) {
    fit <- line(c)
    fit$coefficients[[2]] * sum(fit$residuals * line(c, derivative(c))$residuals)
  }
  at <- which.min(vapply(grid, \(c) sum(line(c)$residuals^2), 0))
  c <- grid[at]
  beside <- grid[min(max(at + sign(descent(c)), 1), length(grid))]
  if (c * beside > 0 && descent(c) * descent(beside) < 0) {
    c <- uniroot(descent, sort(c(c, beside)), tol = 1e-14 * abs(c))$root
  }
  fit <- line(c)
  list(coefficients = c(unname(fit$coefficients), c), residuals = fit$residuals)
}

geometric <- function(from, to) exp(seq(log(from), log(to), length.out = 60))

curves <- list(
  linear = function(t, e) lm(e ~ t),
  quadratic = function(t, e) {
    middle <- mean(t)
    fit <- lm(e ~ I(t - middle) + I((t - middle)^2))
    expand <- rbind(c(1, -middle, middle^2), c(0, 1, -2 * middle), c(0, 0, 1))
    list(coefficients = drop(expand %*% coef(fit)), residuals = residuals(fit))
  },
  logarithmic = function(t, e) if (all(t > 0)) lm(e ~ log(t)),
  shifted_logarithmic = function(t, e) {
    lived <- t - min(t)
    fit <- profile_curve(e, \(c) log(lived + c), \(c) 1 / (lived + c), max(lived) * geometric(1e-6, 1e3))
    fit$coefficients[3] <- fit$coefficients[3] - min(t)
    fit
  },
  exponential = function(t, e) {
    span <- diff(range(t))
    steepest <- min(50 / span, 150 / max(abs(t)))
    half <- geometric(min(1e-3 / span, steepest / 10), steepest)
    u <- t - mean(t)
    fit <- profile_curve(e, \(c) exp(c * u), \(c) u * exp(c * u), c(-rev(half), half))
    fit$coefficients[2] <- fit$coefficients[2] * exp(-fit$coefficients[3] * mean(t))
    fit
  }
)

parameters <- c(2, 3, 2, 3, 3)

# Marks the trend with the fewest parameters among those within 2 of the lowest AIC.
simplest <- function(aic) {
  close <- which(aic <= min(aic, na.rm = TRUE) + 2)
  seq_along(aic) == close[order(parameters[close], round(aic[close], 6))[1]]
}

# The table of trends, and each one's RSS and residuals.
fit_trends <- function(t, e) {
  n <- length(t)
  fits <- Map(\(curve, p) if (length(unique(t)) >= p && n > p) curve(t, e), curves, parameters)
  total <- sum((e - mean(e))^2)
  rss <- vapply(fits, \(fit) if (is.null(fit)) NA else max(sum(fit$residuals^2), 1e-18 * total), 0)
  aic <- n * (log(2 * pi * rss / n) + 1) + 2 * (parameters + 1)
  coefficients <- vapply(fits, \(fit) as.numeric(fit$coefficients)[1:3], numeric(3))
  table <- data.frame(
    trend = names(curves), r_squared = 1 - rss / total,
    adjusted_r_squared = 1 - rss / total * (n - 1) / (n - parameters), aic = aic,
    a = coefficients[1, ], b = coefficients[2, ], c = coefficients[3, ],
    best = simplest(aic), row.names = NULL
  )
  list(table = table, rss = rss, residuals = lapply(fits, \(fit) unname(fit$residuals)))
}

best_trend <- function(table) table$trend[table$best][1]
