# The slope of a score on age, between people, with Ramsey's test that a line is enough.
source("linear_scores.R", local = TRUE)

reset_test <- function(fit, x, y, person, label) {
  spread <- sd(fitted(fit))
  z <- (fitted(fit) - mean(y)) / spread
  if (fit$df.residual < 3 || spread < 1e-7 * sd(y) ||
        !all(independent_columns(cbind(x, z^2, z^3)))) {
    note("caution", "The RESET test of ", label, " needs more distinct fitted values, or more rows.")
    return(list(statistic = NA_real_, p.value = NA_real_))
  }
  if (!is.null(person)) {
    # The score test, clustered on people.
    scores <- rowsum(residuals(lm(cbind(z^2, z^3) ~ 0 + x)) * residuals(fit), person)
    chi_square <- sum(fitted(lm(rep(1, nrow(scores)) ~ 0 + scores))^2)
    return(list(statistic = chi_square / 2, p.value = pchisq(chi_square, 2, lower.tail = FALSE)))
  }
  # The same test as on the raw score, whose fitted powers are almost collinear if it is near 1.
  # resettest() would count aliased columns in its degrees of freedom, so it gets the others.
  standard <- (y - mean(y)) / spread
  lmtest::resettest(standard ~ 0 + x, power = 2:3, type = "fitted")
}

pb_age_trend <- function(table, scores, age, adjust = NULL, reference = NULL, id = NULL,
                         independent_rows = as_published && is.null(id), as_published = FALSE, by = NULL,
                         weights = NULL, psu = NULL, survey_strata = NULL, lonely_psu = "fail") {
  sample <- sample_of(table, weights, psu, survey_strata, lonely_psu, id, independent_rows)
  adjust <- within_groups(adjust, by)
  terms <- model_terms(table, age, adjust)
  trend <- function(table, score, label) {
    rows <- complete_rows(table, terms, score, label)
    y <- as.double(rows[[score]])
    ages <- as.double(rows[[age]])
    refuse_constant(y, score)
    x <- build_design(terms, rows, reference)
    if (!attr(x, "kept")[2]) {
      refuse("'", age, "' does not vary among the rows that have ", label, ".", column = age)
    }
    whole <- attr(x, "whole")
    separable_terms(t(seq_len(ncol(whole)) == 2), whole, attr(whole, "terms"), label, sQuote(age, FALSE))
    w <- weights_of(sample, rownames(rows))
    formula <- model_formula(terms, rows, reference, as.name(score))
    fit <- eval(bquote(lm(formula, model_data(terms, rows, reference), weights = .(w))))

    person <- repeated_people(table, rows, id, independent_rows, label)
    means <- cov.wt(cbind(ages, y, x), w %||% rep(1, nrow(x)))
    line <- matrix(means$center[-(1:2)], 21, ncol(x), byrow = TRUE)
    line[, 2] <- seq(min(ages), max(ages), length.out = 21)
    all <- linear_contrasts(fit, x, rbind(diag(ncol(x)), line), rownames(rows), sample, person, score, label)
    coefficients <- head(all$found, -21)
    reset <- if (is_survey(sample)) list(statistic = NA_real_, p.value = NA_real_) else reset_test(fit, x, y, person, label)
    tables <- list(
      estimates = data.frame(coefficients[2, ], r = cov2cor(means$cov[1:2, 1:2])[1, 2],
                             reset_statistic = unname(reset$statistic),
                             reset_p_value = unname(reset$p.value), n = nrow(rows),
                             clusters = count_clusters(if (!is_survey(sample)) person)),
      coefficients = data.frame(term = colnames(x), coefficients),
      trend = keyed(tail(all$found, 21)[1:4], age = line[, 2]),
      points = data.frame(age = ages, value = y)
    )
    list(tables = tables, rows = rownames(rows), influence = \() all$influence[, 2])
  }
  with_q_values(each_score(scores, function(score) {
    side_by_side(each_group(sample$table, by, paste0("'", score, "'"), \(rows, label) trend(rows, score, label)), sample)
  }))
}
