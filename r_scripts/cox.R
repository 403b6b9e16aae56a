# Hazard ratios for each score, from survival::coxph(), and Kaplan-Meier curves.
source("follow_up.R", local = TRUE)
source("added_concordance.R", local = TRUE)
source("score_curves.R", local = TRUE)
source("models/survival.R", local = TRUE)

pb_cox <- function(table, scores, time, event, adjust = NULL, age = NULL, reference = NULL,
                   entry = NULL, standardise = TRUE, strata = NULL, cluster = NULL,
                   id = NULL, independent_rows = as_published && is.null(id),
                   as_published = FALSE, by = NULL,
                   weights = NULL, psu = NULL, survey_strata = NULL, lonely_psu = "fail") {
  sample <- sample_of(table, weights, psu, survey_strata, lonely_psu, id, independent_rows, cluster)
  adjust <- within_groups(adjust, by)
  times <- rep_len(time, length(event))

  # One model: its `tables`, and what the subgroups, the curves and the comparisons need.
  regress <- function(table, score, position, label, unit) {
    time <- times[position]
    event <- event[position]
    terms <- model_terms(table, c(score, age), adjust)
    rows <- complete_rows(table, terms, c(time, event, entry, strata, cluster), label)
    if (!is.null(entry)) rows <- followed_rows(rows, time, rows[[entry]], label)
    y <- survival::aeqSurv(follow_up(rows, time, event, entry))
    stratum <- numbered(rows[strata])
    w <- weights_of(sample, rownames(rows))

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
    fit <- fit_cox(formula, model_data(terms, rows[keep, ], reference), w[keep], !all(attr(x, "kept")))
    own <- finite_columns(fit, x, label)
    influence <- \() as.matrix(residuals(fit, "dfbeta", weighted = TRUE))[, own, drop = FALSE]
    coefficients <- if (is_survey(sample)) {
      survey_tidy(sample, coef(fit)[own], influence(), rownames(rows)[keep], label)
    } else {
      cox_coefficients(fit, own, stratum[keep], family[keep], as_published, label)
    }
    coefficients <- with_ratio(coefficients, "hazard_ratio")

    ranked <- \(risk) c(harrell_c(risk, y, stratum, w, keep), list(rows = rownames(rows)))
    ranking <- ranked(fit$linear.predictors)
    covariates <- ranked(covariate_risks(x, terms, score, y[keep], stratum[keep], w[keep]))
    counts <- data.frame(n = nrow(rows), events = fit$nevent)
    tables <- list(
      estimates = cbind(coefficients[1, ], counts, unit),
      coefficients = keyed(coefficients, term = colnames(x)[-1]),
      models = cbind(counts, log_likelihood = if (is_survey(sample)) NA_real_ else fit$loglik[2],
                     concordance = ranking$concordance, proportionality(fit, person, sample, label),
                     clusters = count_clusters(if (!is_survey(sample)) family[keep]),
                     added_concordance(ranking, covariates, sample))
    )
    list(tables = tables, rows = rownames(rows)[keep], influence = \() influence()[, 1], ranking = ranking, family = family)
  }

  rankings <- rep(list(list()), length(event)) # for each outcome and score, each subgroup's
  result <- each_model(scores, event, function(score, position, label) {
    table <- as_exposure(sample$table, score, age, standardise)
    fits <- each_group(table, by, label, \(rows, label) regress(rows, score, position, label, attr(table, "unit")))
    rankings[[position]][[score]] <<- lapply(fits, `[[`, "ranking")
    # The curves are of all subgroups together.
    used <- unlist(lapply(fits, \(fit) fit$ranking$rows))
    y <- survival::aeqSurv(follow_up(table[places(sample, used), ], times[position], event[position], entry))
    units <- units_of(sample, used)
    family <- if (!is_survey(sample) && is.null(by)) fits[[1]]$family else if (anyDuplicated(units)) units
    z <- c(scale(table[[score]]))[places(sample, used)]
    c(side_by_side(fits, sample), score_curves(y, z, weights_of(sample, used), family))
  })
  if (length(scores) == 1) return(result)

  result$tables$comparisons <- stack_rows(lapply(seq_along(event), function(position) {
    refit <- function(score, rows) {
      table <- as_exposure(sample$table, score, age, standardise)
      regress(table[places(sample, rows), ], score, position, "", attr(table, "unit"))$ranking
    }
    groups <- rankings[[position]][[1]]
    stack_rows(lapply(seq_along(groups), function(k) {
      label <- group_label(paste0("'", event[position], "'"), by, names(groups)[k])
      found <- score_comparisons(lapply(rankings[[position]], `[[`, k), refit, sample, label)
      keyed(if (is.null(by)) found else keyed(found, group = names(groups)[k]), outcome = event[position])
    }))
  }))
  with_q_values(result)
}

fit_cox <- function(formula, data, w, has_aliased) {
  # coxph() finds aliased columns by its own tolerance, which also takes some that are only close.
  control <- survival::coxph.control(eps = 1e-11, toler.chol = if (has_aliased) 2e-12 else 1e-13, iter.max = 100)
  # Its warnings are of divergence, which finite_columns() turns into an error.
  suppressWarnings(eval(bquote(
    survival::coxph(formula, data, weights = .(w), robust = FALSE, control = control, na.action = used_levels, x = TRUE)
  )))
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
harrell_c <- function(risk, y, stratum, w, keep) {
  risk <- replace(rep(min(risk) - 1, length(keep)), keep, equal_risks(risk))
  found <- survival::concordancefit(y, risk, stratum, w, influence = 1, reverse = TRUE, timefix = FALSE)
  list(concordance = found$concordance, influence = found$dfbeta)
}

# The linear predictor of the model without any term of the score.
covariate_risks <- function(x, terms, score, y, stratum, w) {
  labels <- labels(terms(as.formula(call("~", terms$right))))
  free <- Filter(\(label) !score %in% all.vars(str2lang(label)), labels)
  x <- x[, attr(x, "terms") %in% plain_names(free, terms), drop = FALSE]
  if (!ncol(x)) return(numeric(nrow(x)))
  data <- list(y = y, x = x, stratum = stratum %||% rep(1, nrow(x)))
  strata <- survival::strata
  fit_cox(y ~ x + strata(stratum), data, w, FALSE)$linear.predictors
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

proportionality <- function(fit, person, sample, label) {
  p <- NA_real_
  if (is_survey(sample)) {
    note("info", "Proportional hazards are not tested: the test does not allow for a design.")
  } else if (!is.null(person)) {
    note("caution", "For ", label, ", proportional hazards are not tested: the test needs independent rows.")
  } else {
    fit$x <- scale(fit$x) # the test is the same, but cox.zph() cannot solve it in very unequal units
    p <- tryCatch(survival::cox.zph(fit, terms = FALSE)$table[, "p"], error = function(error) {
      note("caution", "For ", label, ", there are too few event times to test proportional hazards.")
      NA_real_
    })
  }
  data.frame(ph_p_value = p[[1]], ph_global_p_value = p[[length(p)]])
}
