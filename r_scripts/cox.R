# Hazard ratios for each score, from survival::coxph(), and Kaplan-Meier curves.
source("follow_up.R", local = TRUE)

pb_cox <- function(table, scores, time, event, adjust = NULL, age = NULL, reference = NULL,
                   entry = NULL, standardise = TRUE, strata = NULL, cluster = NULL,
                   as_published = FALSE) {
  times <- rep_len(time, length(event))
  each_model(scores, event, function(score, position, label) {
    time <- times[position]
    event <- event[position]
    table <- as_exposure(table, score, age, standardise)
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, c(terms$columns, time, event, entry, strata, cluster), label)
    if (!is.null(entry)) rows <- followed_rows(rows, time, rows[[entry]], label)
    y <- survival::aeqSurv(follow_up(rows, time, event, entry))
    stratum <- numbered(rows[strata])

    keep <- informative_rows(rows, terms, event, reference, label)
    x <- exposure_design(terms, rows[keep, ], reference, label, stratum[keep])[, -1, drop = FALSE]
    family <- numbered(rows[keep, cluster, drop = FALSE])
    if (!is.null(family) && max(family) == 1) {
      refuse("For ", label, ", '", cluster, "' has only one cluster. Leave it out.")
    }
    fit <- fit_cox(y[keep], x, stratum[keep], family, label)
    z <- (rows[[score]] - mean(table[[score]], na.rm = TRUE)) / sd(table[[score]], na.rm = TRUE)
    tables <- cox_tables(fit, colnames(x), nrow(rows), harrell_c(fit, y, stratum, keep), label)
    c(tables, group_curves(y, z))
  })
}

# A number for each combination of the columns' values; NULL if there are no columns.
numbered <- function(columns) {
  if (!length(columns)) return(NULL)
  key <- do.call(paste, unname(lapply(columns, \(x) match(x, x))))
  match(key, unique(key))
}

fit_cox <- function(y, x, stratum, family, label) {
  strata <- survival::strata # coxph() knows it by this name
  formula <- if (is.null(stratum)) y ~ x else y ~ x + strata(stratum)
  control <- survival::coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 100,
                                     timefix = FALSE) # aeqSurv() has merged the times
  # Its warnings are of divergence, which require_finite() turns into an error.
  fit <- suppressWarnings(survival::coxph(formula, cluster = family, control = control, x = TRUE))
  covariance <- if (is.null(family)) fit$var else fit$naive.var
  require_finite(x, coef(fit), list(covariance), label, converged = fit$iter < 100)
  fit
}

# The concordance over all rows. Those that are not in the fit have the lowest risk.
harrell_c <- function(fit, y, stratum, keep) {
  if (all(keep)) return(fit$concordance[["concordance"]])
  risk <- rep(min(fit$linear.predictors) - 1, length(keep))
  risk[keep] <- fit$linear.predictors
  survival::concordancefit(y, risk, stratum, reverse = TRUE, timefix = FALSE)$concordance
}

cox_tables <- function(fit, terms, n, concordance, label) {
  clustered <- !is.null(fit$naive.var)
  errors <- if (clustered) robust_errors(fit$var, fit$naive.var) else sqrt(diag(fit$var))
  coefficients <- with_ratio(tidy(coef(fit), errors), "hazard_ratio")
  counts <- data.frame(n, events = fit$nevent)
  p <- tryCatch(survival::cox.zph(fit, terms = FALSE)$table[, "p"], error = function(error) {
    message("For ", label, ", there are too few event times to test proportional hazards.")
    NA_real_
  })
  list(
    estimates = cbind(coefficients[1, ], counts),
    coefficients = keyed(coefficients, term = terms),
    models = cbind(counts, log_likelihood = fit$loglik[2], concordance,
                   ph_p_value = p[[1]], ph_global_p_value = p[[length(p)]])
  )
}

# Kaplan-Meier curves for the paper's groups, which are cut half an SD from the mean.
group_curves <- function(y, z) {
  z <- round(z, 9) # so that rounding cannot move a score that lies on a cut
  groups <- Filter(any, list(low = z < -0.5, middle = abs(z) <= 0.5, high = z > 0.5))
  stack_tables(Map(function(group, chosen) {
    curve <- survival::survfit(y[chosen] ~ 1, se.fit = FALSE, timefix = FALSE)
    steps <- with(curve, data.frame(time, at_risk = n.risk, events = n.event, survival = surv))
    list(
      groups = data.frame(group, n = sum(chosen), events = sum(steps$events),
                          last_time = max(steps$time)),
      survival = keyed(steps[steps$events > 0, ], group = group)
    )
  }, names(groups), groups))
}
