# Hazard ratios for each score, from survival::coxph(), and Kaplan-Meier curves.
source("follow_up.R", local = TRUE)
source("score_curves.R", local = TRUE)
source("models/survival.R", local = TRUE)

pb_cox <- function(table, scores, time, event, adjust = NULL, age = NULL, reference = NULL,
                   entry = NULL, standardise = TRUE, strata = NULL, cluster = NULL,
                   id = NULL, independent_rows = as_published && is.null(id),
                   as_published = FALSE) {
  times <- rep_len(time, length(event))
  each_model(scores, event, function(score, position, label) {
    time <- times[position]
    event <- event[position]
    table <- as_exposure(table, score, age, standardise)
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, terms, c(time, event, entry, strata, cluster), label)
    if (!is.null(entry)) rows <- followed_rows(rows, time, rows[[entry]], label)
    y <- survival::aeqSurv(follow_up(rows, time, event, entry))
    stratum <- numbered(rows[strata])

    keep <- informative_rows(rows, terms, event, reference, label)
    x <- exposure_design(terms, rows[keep, ], reference, label, stratum[keep])
    person <- dependent_people(repeated_people(table, rows, id, independent_rows, label, cluster), y, label)
    family <- given <- if (is.null(cluster)) person else numbered(rows[cluster])
    if (!is.null(person)) family <- linked(data.frame(given, person))
    if (!identical(count_clusters(family), count_clusters(given))) {
      note("changed", "For ", label, ", the ", count_clusters(given), " clusters of '", cluster, "' became ",
           count_clusters(family), ", since those that share a person count as one.")
    }
    by_strata <- if (length(strata)) list(as.call(lapply(c("strata", strata), as.name)))
    formula <- model_formula(terms, rows[keep, ], reference, surv_call(time, event, entry), by_strata,
                             Surv = survival::Surv, strata = survival::strata)
    fit <- fit_cox(formula, model_data(terms, rows[keep, ], reference), !all(attr(x, "kept")))
    own <- finite_columns(fit, x, label)
    coefficients <- cox_coefficients(fit, own, stratum[keep], family[keep], as_published, label)
    coefficients <- with_ratio(coefficients, "hazard_ratio")

    counts <- data.frame(n = nrow(rows), events = fit$nevent)
    z <- (rows[[score]] - mean(table[[score]], na.rm = TRUE)) / sd(table[[score]], na.rm = TRUE)
    tables <- list(
      estimates = cbind(coefficients[1, ], counts, attr(table, "unit")),
      coefficients = keyed(coefficients, term = colnames(x)[-1]),
      models = cbind(counts, log_likelihood = fit$loglik[2],
                     concordance = harrell_c(fit, y, stratum, keep),
                     proportionality(fit, person, label), clusters = count_clusters(family[keep]))
    )
    c(tables, score_curves(y, z, cluster = family))
  })
}

# A number for each combination of the columns' values; NULL if there are no columns.
numbered <- function(columns) {
  if (!length(columns)) return(NULL)
  key <- do.call(paste, unname(lapply(columns, \(x) match(x, x))))
  match(key, unique(key))
}

fit_cox <- function(formula, data, has_aliased) {
  # coxph() finds aliased columns by its own tolerance, which also takes some that are only close.
  control <- survival::coxph.control(eps = 1e-11, toler.chol = if (has_aliased) 2e-12 else 1e-13, iter.max = 100)
  # Its warnings are of divergence, which finite_columns() turns into an error.
  suppressWarnings(survival::coxph(formula, data, control = control, na.action = used_levels, x = TRUE))
}

# The fit's column for each covariate of `x`, if all have finite estimates.
finite_columns <- function(fit, x, label) {
  x <- x[, -1, drop = FALSE]
  own <- same_columns(x, fit$x)
  slopes <- coef(fit)[own]
  require_finite(x, replace(slopes, is.na(slopes), Inf), list(fit$var[own, own]), label,
                 converged = fit$iter < 100 && setequal(own, which(!is.na(coef(fit)))))
  own
}

# The concordance over all rows. Those that are not in the fit have the lowest risk.
harrell_c <- function(fit, y, stratum, keep) {
  own <- equal_risks(fit$linear.predictors)
  if (all(keep) && identical(own, fit$linear.predictors)) return(fit$concordance[["concordance"]])
  risk <- replace(rep(min(own) - 1, length(keep)), keep, own)
  survival::concordancefit(y, risk, stratum, reverse = TRUE, timefix = FALSE)$concordance
}

cox_coefficients <- function(fit, own, stratum, family, as_published, label) {
  estimate <- coef(fit)[own]
  covariance <- fit$var[own, own, drop = FALSE]
  if (is.null(family)) return(wald_tidy(estimate, covariance))
  scores <- as.matrix(residuals(fit, "score"))[, own, drop = FALSE]
  if (as_published) return(lin_wei(estimate, covariance, scores, family, label))
  refuse_few(family, label)
  # Leverage is that of a Poisson regression of the events, with an intercept for the baseline.
  martingale <- residuals(fit, "martingale")
  expected <- pmax(fit$y[, "status"] - martingale, 0)
  if (is.null(stratum)) stratum <- rep(1, length(expected))
  x <- fit$x[, own, drop = FALSE]
  means <- rowsum(x * expected, stratum) / pmax(c(rowsum(expected, stratum)), 1e-300)
  centred <- x - means[as.character(stratum), , drop = FALSE]
  robust_tidy(estimate, cbind(martingale, scores), cbind(1, centred) * sqrt(expected),
              rbind(0, cbind(0, covariance)), cbind(0, diag(ncol(scores))), family, label)
}

# The errors of coxph(cluster = family).
lin_wei <- function(estimate, covariance, scores, family, label) {
  count <- count_clusters(family)
  if (count == 1) refuse("For ", label, ", there is only one cluster. Leave out ", opt("cluster"), " or ", opt("id"), ".")
  if (count < 50) {
    note("caution", "For ", label, ", coxph's errors are too small with ", count, " clusters. ",
         "Without ", opt("as_published"), " they are corrected.")
  }
  sandwich <- crossprod(rowsum(scores %*% covariance, family))
  data.frame(tidy(estimate, plain_errors(sandwich, covariance)), df = NA_real_)
}

proportionality <- function(fit, person, label) {
  fit$x <- scale(fit$x) # the test is the same, but cox.zph() cannot solve it in very unequal units
  p <- tryCatch(survival::cox.zph(fit, terms = FALSE)$table[, "p"], error = function(error) {
    note("caution", "For ", label, ", there are too few event times to test proportional hazards.")
    NA_real_
  })
  if (!is.null(person)) {
    note("caution", "For ", label, ", proportional hazards are not tested: ",
         "the test needs independent rows.")
    p <- NA_real_
  }
  data.frame(ph_p_value = p[[1]], ph_global_p_value = p[[length(p)]])
}
