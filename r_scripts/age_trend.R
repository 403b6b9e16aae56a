# The slope of a score on age, between people, with Ramsey's test that a line is enough.
source("people.R", local = TRUE)

reset_test <- function(fit, x, y, person, score) {
  spread <- sd(fitted(fit))
  z <- (fitted(fit) - mean(y)) / spread
  if (fit$df.residual < 3 || spread < 1e-7 * sd(y) ||
        !all(independent_columns(cbind(x, z^2, z^3)))) {
    note("caution", "The RESET test of '", score, "' needs more distinct fitted values, or more rows.")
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
                         independent_rows = as_published && is.null(id), as_published = FALSE) {
  terms <- model_terms(table, age, adjust)
  trend <- function(score) {
    label <- paste0("'", score, "'")
    rows <- complete_rows(table, terms, score, label)
    y <- as.double(rows[[score]])
    ages <- as.double(rows[[age]])
    refuse_constant(y, score)
    x <- build_design(terms, rows, reference)
    if (!attr(x, "kept")[2]) {
      refuse("'", age, "' does not vary among the rows that have '", score, "'.", column = age)
    }
    fit <- lm(model_formula(terms, rows, reference, as.name(score)), model_data(terms, rows, reference))
    refuse_exact_fit(residuals(fit), y, fit$df.residual, score)

    person <- repeated_people(table, rows, id, independent_rows, label)
    line <- matrix(colMeans(x), 21, ncol(x), byrow = TRUE)
    line[, 2] <- seq(min(ages), max(ages), length.out = 21)
    contrasts <- rbind(diag(ncol(x)), line)
    estimate <- drop(contrasts %*% na.omit(coef(fit)))
    # As predict() finds them, from the QR decomposition, which keeps more digits than vcov().
    errors <- sigma(fit) * sqrt(colSums(backsolve(fit$qr$qr, t(contrasts), fit$rank, transpose = TRUE)^2))
    found <- data.frame(tidy(estimate, errors, fit$df.residual), df = fit$df.residual)
    if (!is.null(person)) {
      refuse_few(person, label)
      found <- robust_least_squares(estimate, x, residuals(fit), contrasts, person, label)
    }
    coefficients <- head(found, -21)
    reset <- reset_test(fit, x, y, person, score)
    list(
      estimates = data.frame(coefficients[2, ], r = cor(ages, y),
                             reset_statistic = unname(reset$statistic),
                             reset_p_value = unname(reset$p.value), n = nrow(rows),
                             clusters = count_clusters(person)),
      coefficients = data.frame(term = colnames(x), coefficients),
      trend = keyed(tail(found, 21)[1:4], age = line[, 2]),
      points = data.frame(age = ages, value = y)
    )
  }
  each_score(scores, trend)
}
