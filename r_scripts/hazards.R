# Hazard curves at chosen values of each score, from flexsurv::flexsurvspline().
source("follow_up.R", local = TRUE)

pb_hazards <- function(table, scores, time, event, adjust = NULL, age = NULL, reference = NULL,
                       entry = NULL, values = NULL, times = NULL, knots = 3) {
  time <- rep_len(time, length(event))
  each_model(scores, event, function(score, position, label) {
    time <- time[position]
    event <- event[position]
    refuse_constant(table[[score]], score)
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, c(terms$columns, time, event, entry), label)
    rows <- followed_rows(rows, time, if (is.null(entry)) 0 else rows[[entry]], label)
    rows <- without_eventless_levels(rows, terms, event, label)
    x <- exposure_design(terms, rows, reference, label)

    event_times <- rows[[time]][rows[[event]] == 1]
    require_distinct_knots(event_times, knots, label)
    fit <- fit_spline(follow_up(rows, time, event, entry), x, knots, label)
    if (is.null(times)) times <- seq(min(event_times), max(event_times), length.out = 100)
    curves <- lapply(curve_values(rows[[score]], values, label), function(value) {
      rows[[score]] <- value
      average <- colMeans(term_matrix(terms, term_frame(terms, rows, reference)))[attr(x, "kept")]
      data.frame(value, time = times, hazard = spline_hazard(fit, times, average[-1], label))
    })
    list(
      curves = stack_rows(curves),
      coefficients = fit$coefficients,
      models = data.frame(n = nrow(rows), events = length(event_times),
                          log_likelihood = fit$log_likelihood),
      knots = data.frame(log_time = fit$knots)
    )
  })
}

require_distinct_knots <- function(event_times, k, label) {
  knots <- quantile(log(event_times), seq(0, 1, length.out = k + 2))
  if (length(unique(event_times)) < k + 2 || min(diff(knots)) < 1e-8) {
    refuse("For ", label, ", the event times are too few or too tied for ", k, " inner knots. ",
           "Give fewer --knots.")
  }
}

fit_spline <- function(y, x, k, label) {
  basis <- orthogonal_basis(x)
  data <- data.frame(y = y, z = basis$x[, -1, drop = FALSE])
  formula <- reformulate(names(data)[-1], "y")
  # From a constant hazard, because flexsurv's own start can have no likelihood.
  at_risk <- if (ncol(y) == 2) y[, "time"] else y[, "stop"] - y[, "start"]
  inits <- c(log(sum(y[, "status"]) / sum(at_risk)), 1, rep(0, k + ncol(x) - 1))
  fit <- suppressWarnings(flexsurv::flexsurvspline(formula, data = data, k = k, inits = inits,
    control = list(reltol = 1e-16, maxit = 5000)))
  gamma <- seq_len(k + 2)
  back <- diag(length(coef(fit)))
  back[c(1, seq_along(coef(fit))[-gamma]), -gamma] <- basis$back[, -1]
  estimate <- c(back %*% coef(fit))
  covariance <- back %*% fit$cov %*% t(back)
  require_finite(x[, -1, drop = FALSE], estimate[-gamma], list(covariance[-gamma, -gamma]), label,
                 converged = fit$opt$convergence == 0)
  names <- c(paste0("gamma", gamma - 1), colnames(x)[-1])
  list(
    coefficients = keyed(tidy(estimate, sqrt(diag(covariance))), term = names),
    gamma = estimate[gamma], beta = estimate[-gamma], knots = unname(fit$knots),
    log_likelihood = fit$loglik
  )
}

# NA where the spline falls, as it can between sparse events: no hazard is negative.
spline_hazard <- function(fit, times, covariates, label) {
  gamma <- fit$gamma
  gamma[1] <- gamma[1] + sum(covariates * fit$beta)
  hazard <- flexsurv::hsurvspline(times, gamma = gamma, knots = fit$knots)
  if (any(hazard <= 0)) {
    message("For ", label, ", the fitted hazard is negative in places, left as gaps. ",
            "Use fewer knots.")
  }
  replace(hazard, hazard <= 0, NA)
}

curve_values <- function(score, values, label) {
  if (is.null(values)) {
    is_pace <- mean(score) >= 0.5 && mean(score) <= 1.5
    values <- if (is_pace) seq(0.5, 1.5, 0.25) else mean(score) + sd(score) * -2:2
  }
  if (min(values) < min(score) || max(values) > max(score)) {
    message("For ", label, ", some curves are for values beyond those seen. Choose with --values.")
  }
  values
}
