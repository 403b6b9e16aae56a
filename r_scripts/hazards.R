# Hazard curves at chosen values of each score, from flexsurv::flexsurvspline().
source("follow_up.R", local = TRUE)

pb_hazards <- function(table, scores, time, event, adjust = NULL, age = NULL, reference = NULL,
                       entry = NULL, values = NULL, times = NULL, knots = 3, id = NULL,
                       independent_rows = as_published && is.null(id), as_published = FALSE) {
  time <- rep_len(time, length(event))
  each_model(scores, event, function(score, position, label) {
    time <- time[position]
    event <- event[position]
    refuse_constant(table[[score]], score)
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, terms, c(time, event, entry), label)
    rows <- followed_rows(rows, time, if (is.null(entry)) 0 else rows[[entry]], label)
    n <- nrow(rows)
    values <- curve_values(rows[[score]], values, label)
    keep <- informative_rows(rows, terms, event, reference, label)
    x <- exposure_design(terms, rows[keep, ], reference, label)
    y <- follow_up(rows, time, event, entry)
    person <- dependent_people(repeated_people(table, rows, id, independent_rows, label), y, label)[keep]
    rows <- rows[keep, ]

    event_times <- rows[[time]][rows[[event]] == 1]
    require_distinct_knots(event_times, knots, label)
    model <- spline_model(terms, rows, reference, surv_call(time, event, entry), knots)
    fit <- fit_spline(model, knots, y[keep], x, label)
    if (is.null(times)) times <- seq(min(event_times), max(event_times), length.out = 100)
    curves <- lapply(values, function(value) {
      average <- colMeans(term_matrix(terms, rows, reference, replace(rows, score, value)))[attr(x, "kept")]
      data.frame(value, time = times, hazard = spline_hazard(fit, times, average[-1], label))
    })
    list(
      curves = stack_rows(curves),
      coefficients = spline_coefficients(fit, y[keep], x, person, label),
      models = data.frame(n, events = length(event_times), log_likelihood = fit$log_likelihood,
                          clusters = count_clusters(person)),
      knots = data.frame(log_time = fit$knots)
    )
  })
}

require_distinct_knots <- function(event_times, k, label) {
  knots <- quantile(log(event_times), seq(0, 1, length.out = k + 2))
  if (length(unique(event_times)) < k + 2 || min(diff(knots)) < 1e-8) {
    refuse("For ", label, ", the event times are too few or too tied for ", counted(k, "inner knot(s)"), ". ",
           "Give fewer ", opt("knots"), ".", option = "knots")
  }
}

# flexsurvspline(formula, data, k = k, ...). It cuts a formula up as text, at ~ and at (, so a
# column with those in its name gets another.
spline_model <- function(terms, rows, reference, response, k) {
  odd <- grep("^.+[~(]|[~(].+$", names(rows), value = TRUE)
  plain <- setNames(tail(make.unique(c(names(rows), rep("column", length(odd)))), length(odd)), odd)
  renamed <- \(x) setNames(x, ifelse(names(x) %in% odd, plain[names(x)], names(x)))
  formula <- model_formula(terms, renamed(rows), renamed(as.list(reference)), response, Surv = survival::Surv)
  formula[2:3] <- lapply(formula[2:3], \(side) do.call(substitute, list(side, lapply(plain, as.name))))
  data <- renamed(model_data(terms, rows, reference))
  \(...) suppressWarnings(flexsurv::flexsurvspline(formula, data, k = k, ...))
}

# From a Weibull hazard of this shape, because flexsurv's own start can have no likelihood. `z` has
# the columns that are `free`; the others are aliased, and stay at zero.
search_spline <- function(shape, model, y, z, free) {
  k <- sum(free) - ncol(z) - 2
  search <- \(inits) model(
    inits = replace(0 * free, free, inits), fixedpars = if (!all(free)) which(!free), hess.control = list(tol.solve = 0),
    control = list(reltol = 1e-14, maxit = 1000, parscale = c(rep(1, k + 2), 1 / sqrt(colMeans(z^2))))
  )
  exit <- y[, ncol(y) - 1]
  entry <- if (ncol(y) == 3) y[, "start"] else 0 * exit
  rate <- sum(y[, "status"]) / sum(exit^shape - entry^shape)
  fit <- search(c(log(rate), shape, rep(0, k + ncol(z))))

  log_likelihood <- function(parameters) {
    gamma <- matrix(parameters[seq_len(k + 2)], nrow(z), k + 2, byrow = TRUE)
    gamma[, 1] <- gamma[, 1] + z %*% parameters[-seq_len(k + 2)]
    at <- \(f, time) f(time, gamma = gamma, knots = fit$knots)
    sum(log(at(flexsurv::hsurvspline, exit)[y[, "status"] == 1])) -
      sum(at(flexsurv::Hsurvspline, exit) - at(flexsurv::Hsurvspline, entry))
  }
  # optim() can stall on the nearly collinear cubics and report success, so check and restart.
  for (attempt in 1:10) {
    # Not fit$cov, which flexsurv passes through nearPD(), and so can distort the errors.
    fit$cov <- tryCatch(chol2inv(chol(fit$opt$hessian)), error = \(error) NA)
    restart <- tryCatch(newton_step(log_likelihood, coef(fit)[free], fit$cov), error = \(error) NA)
    if (is.null(restart) || anyNA(restart)) break
    fit <- search(restart)
  }
  fit$settled <- is.null(restart)
  fit
}

# Where one step of Newton's method leads; NULL if it is within rounding of no step.
newton_step <- function(f, estimate, covariance) {
  axes <- t(chol(covariance))
  gradient <- apply(1e-5 * axes, 2, \(h) f(estimate + h) - f(estimate - h)) / 2e-5
  if (max(abs(gradient)) > 1e-10 * max(1e4, abs(f(estimate)))) {
    unname(estimate + c(axes %*% gradient))
  }
}

fit_spline <- function(model, k, y, x, label) {
  unfitted <- model(inits = c(0, 1, rep(0, k)), fixedpars = TRUE)
  gamma <- unfitted$basepars
  z <- model.matrix(unfitted)
  own <- length(gamma) + same_columns(x[, -1, drop = FALSE], z)
  free <- seq_len(nrow(unfitted$res)) %in% c(gamma, own)
  # Delayed entry can give the likelihood several tops.
  shapes <- if (ncol(y) == 3 && any(y[, "start"] > 0)) c(1, 4, 12) else 1
  fits <- Filter(length, lapply(shapes, \(shape) tryCatch(
    search_spline(shape, model, y, z[, free[-gamma], drop = FALSE], free), error = \(error) NULL
  )))
  if (!length(fits)) stop_unconverged(label)
  fit <- fits[[order(sapply(fits, \(fit) !fit$settled), sapply(fits, \(fit) -fit$loglik))[1]]]

  estimate <- unname(coef(fit)[c(gamma, own)])
  order <- rank(c(gamma, own))
  covariance <- array(fit$cov, rep(length(order), 2))[order, order]
  require_finite(x[, -1, drop = FALSE], estimate[-gamma], list(covariance[-gamma, -gamma]), label,
                 converged = fit$settled)
  list(gamma = estimate[gamma], beta = estimate[-gamma], covariance = covariance,
       knots = unname(fit$knots), log_likelihood = fit$loglik)
}

spline_coefficients <- function(fit, y, x, person, label) {
  estimate <- c(fit$gamma, fit$beta)
  names <- c(paste0("gamma", seq_along(fit$gamma) - 1), colnames(x)[-1])
  if (is.null(person)) return(keyed(wald_tidy(estimate, fit$covariance), term = names))
  refuse_few(person, label)
  exit <- y[, ncol(y) - 1]
  entry <- if (ncol(y) == 3) y[, "start"] else 0 * exit
  # The gradients of the log cumulative hazard at either end, and of the log of its slope.
  at_exit <- cbind(flexsurv::basis(fit$knots, log(exit)), x[, -1])
  at_entry <- cbind(flexsurv::basis(fit$knots, log(ifelse(entry > 0, entry, exit))), x[, -1])
  slope <- cbind(flexsurv::dbasis(fit$knots, log(exit)), 0 * x[, -1])
  slope <- slope * ifelse(y[, "status"] == 1, 1 / c(slope %*% estimate), 0)
  by_exit <- c(exp(at_exit %*% estimate))
  by_entry <- c(exp(at_entry %*% estimate)) * (entry > 0)
  scores <- at_exit * (y[, "status"] - by_exit) + at_entry * by_entry + slope
  weighted <- rbind(at_exit * sqrt(pmax(by_exit - by_entry, 0)), slope)
  keyed(robust_tidy(estimate, scores, weighted, fit$covariance, diag(length(estimate)), person,
                    label), term = names)
}

# NA where the spline falls, as it can between sparse events: no hazard is negative.
spline_hazard <- function(fit, times, covariates, label) {
  gamma <- fit$gamma
  gamma[1] <- gamma[1] + sum(covariates * fit$beta)
  hazard <- flexsurv::hsurvspline(times, gamma = gamma, knots = fit$knots)
  if (any(hazard <= 0)) {
    note("caution", "For ", label, ", the fitted hazard is negative in places, left out. ",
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
    note("caution", "For ", label, ", some curves are for values beyond those seen. Choose with ", opt("values"), ".")
  }
  values
}
