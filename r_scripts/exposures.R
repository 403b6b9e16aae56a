# Scores as exposures: what cox, hazards, poisson and multinomial share.
source("survey_sample.R", local = TRUE)

# The table with the score residualised and z-scored, before any row is dropped. Its attribute
# "unit" has the columns that say what an effect is per.
as_exposure <- function(table, score, age, standardise) {
  refuse_constant(table[[score]], score)
  if (!is.null(age)) table[[score]] <- residualise(table, score, age)
  unit <- data.frame(unit = if (standardise) "per SD" else "per unit",
                     score_sd = sd(table[[score]], na.rm = TRUE))
  if (standardise) table[[score]] <- c(scale(table[[score]]))
  structure(table, unit = unit)
}

# Fits each score to each outcome, by fit(score, the outcome's position, label for messages).
each_model <- function(scores, outcomes, fit) {
  with_q_values(each_score(scores, \(score) stack_tables(lapply(seq_along(outcomes), function(position) {
    tables <- fit(score, position, paste0("'", score, "' and '", outcomes[position], "'"))
    lapply(tables, keyed, outcome = outcomes[position])
  }))))
}

# The same in each subgroup, by fit(its rows, score, position, label, the columns of the unit).
each_exposure <- function(sample, scores, outcomes, age, standardise, by, fit) {
  each_model(scores, outcomes, function(score, position, label) {
    table <- as_exposure(sample$table, score, age, standardise)
    side_by_side(each_group(table, by, label, \(rows, label) fit(rows, score, position, label, attr(table, "unit"))), sample)
  })
}

# Which rows add to the likelihood: all but those of a covariate's level with no events. Such a
# level has a coefficient of -Inf, so a fit to the other rows gives the limit that the other
# coefficients tend to. Its rows are still in the analysis, with a risk of zero, and are counted.
informative_rows <- function(rows, terms, outcome, reference, label) {
  happened <- rows[[outcome]] > 0
  if (!any(happened)) {
    refuse("There are no events for ", label, ": '", outcome, "' is 0 in all ", nrow(rows),
           " rows used. Check that column and what the others lack.")
  }
  keep <- rep(TRUE, nrow(rows))
  formula <- model_formula(terms, rows, reference)
  expanded <- terms(formula)
  for (main_effect in labels(expanded)[attr(expanded, "order") == 1][-1]) {
    variable <- str2lang(main_effect)
    x <- eval(variable, rows, environment(formula))
    column <- plain_names(main_effect, terms)
    if (length(variable) == 2 && grepl("^(as.)?factor$", deparse1(variable[[1]]))) column <- all.vars(variable)[1]
    if (is.numeric(x) && !(is.name(variable) && all(x %in% range(x)))) next
    eventless <- !x %in% x[happened]
    if (!any(eventless)) next
    levels <- levels(as_labelled_factor(x[eventless], column))
    if (length(first <- intersect(as.list(reference)[[column]], levels))) {
      refuse("For ", label, ", the reference level '", first, "' of '", column,
             "' has no events. Give ", opt("reference"), " another level.")
    }
    note("separation", "For ", label, ", ", counted(sum(eventless), "row(s) has/have", of = nrow(rows)),
         " a level of '", column, "' with no events (", length(levels), " of its levels). The fitted ",
         "risk there is zero (separation), and such a level gets no coefficient.")
    keep <- keep & !eventless
  }
  keep
}

# The model matrix: the intercept, the score, then the covariates that are not aliased (within
# strata, if there are any). Its attribute "kept" says which those are.
exposure_design <- function(terms, rows, reference, label, stratum = NULL) {
  x <- term_matrix(terms, rows, reference)
  tested <- x
  if (!is.null(stratum)) {
    tested[, -1] <- x[, -1] - x[match(stratum, stratum), -1]
    tested[, sqrt(colSums(tested^2)) <= 1e-7 * sqrt(colSums(x^2))] <- 0
  }
  # R would drop a covariate instead, and report an effect that is not adjusted for it.
  if (!tail(independent_columns(cbind(tested[, -2], tested[, 2])), 1)) {
    refuse("For ", label, ", the score is constant or fixed by the covariates in the ", nrow(rows),
           " rows used, so it has no effect of its own. Use fewer covariates.")
  }
  kept <- independent_columns(tested)
  note_aliased(attr(x, "terms")[!kept])
  structure(x[, kept, drop = FALSE], kept = kept, terms = attr(x, "terms")[kept])
}

# R's fitters return huge coefficients under separation. It shows in the standard error of some
# row's log risk. `x` has no intercept, and `slopes` has a column for each matrix of `covariances`.
require_finite <- function(x, slopes, covariances, label, converged = TRUE) {
  centred <- scale(x, scale = FALSE)
  # One extreme value makes its own row's risk uncertain, but no coefficient.
  bounded <- \(covariance) max(abs(rowSums((centred %*% covariance) * centred))) < 100^2 ||
    all(diag(as.matrix(covariance)) * apply(x, 2, \(column) IQR(unique(column)))^2 < 10^2)
  if (isTRUE(converged && !anyNA(slopes) && all(sapply(covariances, bounded)))) return()
  effects <- abs(as.matrix(slopes)) * apply(x, 2, \(column) diff(range(column)))
  suspect <- rowSums(effects > 10, na.rm = TRUE) > 0
  if (!any(suspect)) stop_unconverged(label)
  stop("The fit for ", label, " has no finite estimate (separation): the outcome is predicted ",
       "perfectly by ", name_some(colnames(x)[suspect]), ". Merge rare levels, look for extreme ",
       "values, or use fewer terms.")
}

stop_unconverged <- function(label) {
  stop("The fit for ", label, " did not converge: the data do not determine every coefficient. ",
       "Use a simpler model, or more events.")
}

# A tidy table with the model's own errors, which have no degrees of freedom.
wald_tidy <- function(estimate, covariance) {
  data.frame(tidy(estimate, sqrt(diag(covariance))), df = NA_real_)
}

# NA where the residuals cancel, as in a group of one, and a sandwich would claim certainty.
plain_errors <- function(sandwich, covariance) {
  sqrt(ifelse(diag(sandwich) > 1e-8 * diag(covariance), diag(sandwich), NA_real_))
}

# A tidy table of log ratios, with the ratios and their intervals beside them.
with_ratio <- function(table, name) {
  table[c(name, "ratio_low", "ratio_high")] <- exp(table[c("estimate", "conf_low", "conf_high")])
  table
}
