# survival::coxph() and survfit().

survival_functions <- function() {
  mget(c("Surv", "strata", "cluster", "coxph.control"), asNamespace("survival"))
}

COX_CONTROLS <- c("control", "eps", "toler.chol", "iter.max", "iter", "toler.inf", "timefix")

model_coxph <- function() {
  list(
    fit = survival::coxph,
    arguments = c("formula", "data", "weights", "subset", "ties", "method", "robust", "cluster", "id", "init", COX_CONTROLS),
    functions = survival_functions(),
    adjust = \(call) replace(call, c("x", "y", "model"), TRUE),
    tidy = tidy_coxph,
    robust = robust_coxph
  )
}

tidy_coxph <- function(fit) {
  df <- sum(!is.na(coef(fit)))
  value <- rev(fit$loglik)[1]
  tests <- list(lr = 2 * diff(fit$loglik), wald = fit$wald.test, score = fit$score, robust_score = fit$rscore)
  found <- cox_estimates(fit)
  found$model <- c(
    found$model, if (df) chi_squared_tests(Filter(length, tests), df),
    log_likelihood = value, aic = 2 * (df - value), bic = df * log(max(fit$nevent, 1)) - 2 * value
  )
  found
}

# What does not rest on the likelihood, and so holds for a survey too.
cox_estimates <- function(fit) {
  kept <- !is.na(coef(fit))
  concordance <- fit$concordance[c("concordance", "std")]
  if (!identical(risk <- equal_risks(fit$linear.predictors), fit$linear.predictors) && any(kept)) {
    again <- survival::concordancefit(fit$y, risk, fit$strata, fit$weights, cluster = fit$model[["(cluster)"]] %||% robust_ids(fit),
                                      reverse = TRUE, timefix = FALSE)
    concordance <- c(again$concordance, sqrt(again$var))
  }
  list(
    estimate = coef(fit), covariance = if (length(kept)) fit$var[kept, kept, drop = FALSE], df = Inf,
    columns = \(table) with(table, data.frame(hazard_ratio = exp(estimate), ratio_low = exp(conf_low), ratio_high = exp(conf_high))),
    model = list(
      n = fit$n, events = fit$nevent, concordance = concordance[[1]],
      concordance_std_error = concordance[[2]], df = sum(kept)
    )
  )
}

robust_ids <- function(fit) if (!is.null(fit$naive.var)) fit$model[["(id)"]]

# In poly() and in %*%, equal rows can come to differ by rounding, which would decide tied pairs.
equal_risks <- function(risk) {
  distinct <- sort(unique(risk))
  kept <- distinct[c(TRUE, diff(distinct) > 1e-13)]
  if (length(kept) == length(distinct)) risk else kept[findInterval(risk, kept)]
}

chi_squared_tests <- function(statistics, df) {
  found <- rbind(unlist(statistics), pchisq(unlist(statistics), df, lower.tail = FALSE))
  setNames(as.list(found), paste0(rep(names(statistics), each = 2), c("_statistic", "_p_value")))
}

# The errors of coxph(robust = TRUE) and coxph(cluster = ).
robust_coxph <- function(fit, type, groups) {
  if (!is.null(type) && (type != "HC0" || !is.null(groups))) {
    refuse("coxph() has its own robust errors: give ", opt("cluster"), " alone, or HC0 alone.")
  }
  fit$na.action <- NULL # so that no row is padded
  influence <- as.matrix(residuals(fit, "dfbeta"))[, !is.na(coef(fit)), drop = FALSE]
  if (!is.null(groups)) influence <- rowsum(influence, groups[match(rownames(fit$x), rownames(groups)), ])
  list(crossprod(influence), Inf)
}

model_survfit <- function() {
  list(
    fit = survival::survfit.formula,
    arguments = c("formula", "data", "weights", "subset", "conf.int", "conf.type", "type", "cluster", "robust", "timefix"),
    functions = survival_functions(),
    tidy = tidy_survfit
  )
}

tidy_survfit <- function(fit) {
  sizes <- fit$strata %||% setNames(length(fit$time), "all")
  found <- summary(fit, censored = TRUE)
  medians <- rbind(found$table)
  limit <- \(side) if (is.null(fit$lower)) NA_real_ else medians[, paste0(fit$conf.int, side)]
  survival <- data.frame(
    group = rep(names(sizes), sizes), time = fit$time, at_risk = fit$n.risk, events = fit$n.event,
    censored = fit$n.censor, survival = fit$surv, std_error = found$std.err,
    conf_low = fit$lower %||% NA_real_, conf_high = fit$upper %||% NA_real_
  )
  groups <- data.frame(
    group = names(sizes), n = fit$n, events = medians[, "events"], median = medians[, "median"],
    conf_low = limit("LCL"), conf_high = limit("UCL"), row.names = NULL
  )
  list(model = list(n = sum(fit$n)), tables = list(survival = survival, groups = groups))
}
