# Each score regressed on each exposure, by lm(), with robust errors.
source("linear_scores.R", local = TRUE)

pb_associate <- function(table, scores, exposure, adjust = NULL, age = NULL, reference = NULL, id = NULL,
                         independent_rows = as_published && is.null(id), as_published = FALSE, by = NULL,
                         weights = NULL, psu = NULL, survey_strata = NULL, lonely_psu = "fail") {
  sample <- sample_of(table, weights, psu, survey_strata, lonely_psu, id, independent_rows)
  table <- sample$table

  # Subgroups share one model matrix, so that a level or a spline means the same in each.
  regress <- function(score, score_sd, exposure) {
    label <- paste0("'", score, "' and '", exposure, "'")
    # The exposure comes last, so that it is what gives way to a covariate that fixes it.
    terms <- model_terms(table, age, c(within_groups(adjust, by), exposure))
    rows <- complete_rows(table, terms, c(score, by), label)
    whole <- with_whole_exposure(term_matrix(terms, rows, reference), terms, model_terms(table, NULL, exposure), label)
    own <- attr(whole, "own")
    fits <- each_group(rows, by, label, function(chosen, label) {
      x <- whole[match(rownames(chosen), rownames(rows)), , drop = FALSE]
      kept <- independent_columns(x)
      if (any(own & !kept)) {
        refuse("For ", label, ", the exposure lacks a level or does not vary, so the subgroups cannot be ",
               "compared. Merge levels, or leave out ", opt("by"), ".")
      }
      x <- x[, kept, drop = FALSE]
      person <- repeated_people(table, chosen, id, independent_rows, label)
      fit <- lm(chosen[[score]] ~ 0 + x, weights = weights_of(sample, rownames(chosen)))
      all <- linear_contrasts(fit, x, diag(ncol(x)), rownames(chosen), sample, person %||% seq_len(nrow(x)), score, label)
      exposure_tables(all, own[kept], colnames(x), attr(whole, "against")[kept], score_sd, rownames(chosen), person, sample)
    })
    tables <- side_by_side(fits, sample)
    if (!is.null(by)) {
      tables$models$joint_interaction_p_value <- interaction_test(tables$estimates, correlation_of(fits, sample), sum(own))
    }
    tables
  }
  with_q_values(each_score(scores, function(score) {
    refuse_constant(table[[score]], score)
    score_sd <- sd(if (is.null(age)) table[[score]] else residualise(table, score, age), na.rm = TRUE)
    stack_tables(lapply(unique(exposure), \(one) lapply(regress(score, score_sd, one), keyed, exposure = one)))
  }))
}

# Without aliased columns. A covariate that is part of the exposure, as age is of a spline of age,
# gives way to it: otherwise only the rest of the exposure would be tested.
with_whole_exposure <- function(x, model, exposure, label) {
  own <- attr(x, "terms") %in% exposure_terms(model, exposure)
  assign <- attr(x, "assign")
  uses <- lapply(labels(terms(as.formula(call("~", model$right)))), \(term) sort(all.vars(str2lang(term))))
  exposed <- uses[unique(assign[own])]
  alone <- own | assign == 0
  kept <- rep(TRUE, ncol(x))
  overlaps <- FALSE
  for (term in unique(assign[!alone])) {
    if (!all(uses[[term]] %in% unlist(exposed))) next
    is_more <- any(independent_columns(cbind(x[, alone], x[, assign == term]))[-seq_len(sum(alone))])
    kept[assign == term] <- is_more
    overlaps <- overlaps || (is_more && any(vapply(exposed, identical, TRUE, uses[[term]])))
  }
  kept[kept] <- independent_columns(x[, kept, drop = FALSE])
  note_aliased(attr(x, "terms")[!kept])
  if (!any(own & kept)) {
    refuse("For ", label, ", the exposure is constant or fixed by the covariates in the ", nrow(x),
           " rows used, so it has no effect of its own. Use fewer covariates.")
  }
  if (overlaps || sum(kept[alone]) < sum(independent_columns(x[, alone]))) {
    note("caution", "For ", label, ", a covariate holds part of the exposure, so the estimates and the joint test are ",
         "only of what the exposure adds to it. For its whole effect, leave that covariate out.")
  }
  structure(x[, kept, drop = FALSE], own = own[kept], against = attr(x, "against")[kept])
}

# The model's names for the exposure's terms, which may have turned a:b into b:a.
exposure_terms <- function(model, exposure) {
  variables <- function(part) {
    factors <- attr(terms(as.formula(call("~", part$right))), "factors")
    if (length(factors)) apply(factors > 0, 2, \(used) toString(sort(rownames(factors)[used])))
  }
  plain_names(names(which(sapply(variables(model), `%in%`, variables(exposure)))), model)
}

exposure_tables <- function(all, own, names, against, score_sd, rows, person, sample) {
  found <- all$found[own, ]
  per_sd <- setNames(found[1:4] / score_sd, paste0(names(found)[1:4], "_per_sd"))
  fitted <- list(rows = rows, influence = \() all$influence[, own])
  joint_p_value <- wald_test(found, correlation_of(list(fitted), sample), diag(nrow(found)))
  c(fitted, list(tables = list(
    estimates = data.frame(term = names[own], found, per_sd, score_sd, n = length(rows), against = against[own]),
    coefficients = keyed(all$found, term = names),
    models = data.frame(n = length(rows), joint_p_value, clusters = count_clusters(if (!is_survey(sample)) person))
  )))
}
