# lmerTest::lmer(), nlme::lme() and rptR::rpt().
source("lme4_searches.R", local = TRUE)

model_lmer <- function() {
  list(
    fit = lmerTest::lmer,
    arguments = c("formula", "data", "REML", "control", "subset", "weights", "offset", "contrasts"),
    functions = list(lmerControl = lme4::lmerControl),
    adjust = function(call) {
      control <- control_with(to_the_optimum)
      control$checkControl$check.nobs.vs.nRE <- call$control$check.nobs.vs.nRE %||% "stop"
      call$control <- control
      call
    },
    tidy = tidy_lmer,
    robust = cr2_of_mixed
  )
}

tidy_lmer <- function(fit) {
  if (lme4::isSingular(fit)) note("singular", "The fit is singular.")
  groups <- names(lme4::getME(fit, "cnms"))
  effects <- as.data.frame(lme4::ranef(fit, condVar = FALSE))
  list(
    estimate = lme4::fixef(fit, add.dropped = TRUE), covariance = as.matrix(vcov(fit)),
    df = if (length(lme4::fixef(fit))) coef(summary(fit))[, "df"], model = mixed_statistics(fit),
    tables = list(
      variances = variance_table(lme4::VarCorr(fit), groups, lme4::ngrps(fit)[groups], sigma(fit)),
      ranef = data.frame(group = effects$grpvar, term = as.character(effects$term),
                         level = as.character(effects$grp), estimate = effects$condval)
    )
  )
}

model_lme <- function() {
  list(
    fit = nlme::lme.formula,
    arguments = c("fixed", "data", "random", "subset", "method", "control", "contrasts"),
    functions = list(lmeControl = nlme::lmeControl),
    adjust = function(call) {
      call$na.action <- stats::na.omit
      call$control <- nlme::lmeControl(msMaxIter = 2000, msMaxEval = 5000, niterEM = 200, rel.tol = 1e-14,
                                       sing.tol = 1e-30, returnObject = TRUE, apVar = FALSE)
      call
    },
    tidy = tidy_lme
  )
}

tidy_lme <- function(fit) {
  tests <- summary(fit)$tTable
  groups <- names(fit$groups)
  matrices <- lapply(as.matrix(fit$modelStruct$reStruct)[groups], `*`, fit$sigma^2)
  effects <- Map(\(group, b) {
    data.frame(group, term = colnames(b)[col(b)], level = rownames(b)[row(b)], estimate = c(b))
  }, groups, fit$coefficients$random[groups])
  list(
    estimate = nlme::fixef(fit), df = replace(tests[, "DF"], tests[, "DF"] <= 0, NA),
    covariance = cov2cor(vcov(fit)) * tcrossprod(tests[, "Std.Error"]), model = mixed_statistics(fit),
    tables = list(variances = variance_table(matrices, groups, fit$dims$ngrps[groups], fit$sigma),
                  ranef = stack_rows(effects))
  )
}

mixed_statistics <- function(fit) {
  list(n = nobs(fit), sigma = sigma(fit), parameters = attr(logLik(fit), "df"),
       log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit))
}

# An SD that is zero but for rounding has no correlations.
variance_table <- function(matrices, groups, counts, sigma) {
  terms <- Map(function(G, group, count) {
    pairs <- rbind(cbind(1:ncol(G), 1:ncol(G)), which(lower.tri(G), arr.ind = TRUE)[, 2:1])
    own <- pairs[, 1] == pairs[, 2]
    sd <- sqrt(diag(G))
    data.frame(
      group, term = colnames(G)[pairs[, 1]], other_term = replace(colnames(G)[pairs[, 2]], own, NA),
      covariance = G[pairs], sd = replace(sd[pairs[, 1]], !own, NA),
      correlation = replace((G / tcrossprod(replace(sd, sd <= 1e-6 * sigma, NA)))[pairs], own, NA),
      groups = as.numeric(count), row.names = NULL
    )
  }, matrices, groups, counts)
  stack_rows(c(terms, list(list("Residual", NA, NA, sigma^2, sigma, NA, NA))))
}

cr2_of_mixed <- function(fit, type, groups) {
  if (!identical(type, "CR2")) refuse("Any robust covariance but CR2 is not supported for a mixed model.")
  if (!is.null(model.offset(model.frame(fit))) || any(weights(fit) != 1)) {
    refuse("CR2 with weights or an offset is not supported.")
  }
  fit <- as(fit, "lmerMod")
  covariance <- clubSandwich::vcovCR(fit, factor(groups[rownames(model.frame(fit)), 1]), "CR2")
  list(as.matrix(covariance), clubSandwich::coef_test(fit, covariance)$df_Satt)
}

model_rpt <- function() {
  seeded <- function(formula, grname, data, datatype = "Gaussian", ..., seed = 1) {
    if (!identical(datatype, "Gaussian")) refuse("That `datatype` is not supported.")
    set.seed(seed)
    one_factor <- sum(all.names(formula[[3]]) == "|") == 1 && !"/" %in% all.names(formula[[3]])
    offer_optimizer(optimizer <- if (one_factor) "lowest_minimum" else "to_the_optimum")
    on.exit(detach("pacebridge"))
    rpt_with(optimizer, formula, grname, data, ...)
  }
  list(
    fit = seeded, tidy = tidy_rpt,
    arguments = c("formula", "grname", "data", "datatype", "CI", "nboot", "npermut", "ratio", "adjusted", "seed")
  )
}

tidy_rpt <- function(fit) {
  groups <- names(fit$R)
  interval <- if (is.data.frame(fit$se)) cbind(fit$se, fit$CI_emp) else matrix(NA_real_, length(groups), 3)
  ratio <- fit$LRT$LRT_table[groups, "LR_D"]
  table <- data.frame(
    group = groups, estimate = unlist(fit$R), std_error = interval[, 1], conf_low = interval[, 2],
    conf_high = interval[, 3], likelihood_ratio = ratio, p_value = boundary_p_value(ratio),
    permutation_p_value = fit$P[groups, "P_permut"], groups = as.numeric(fit$ngroups[groups]), row.names = NULL
  )
  if (all(is.na(table$permutation_p_value))) table$permutation_p_value <- NULL
  list(estimate = numeric(), model = list(n = fit$nobs), tables = list(repeatabilities = table))
}
