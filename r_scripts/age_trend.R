# The slope of a score on age, between people, with Ramsey's test that a line is enough.
source("people.R", local = TRUE)

reset_test <- function(fit, x, y, score) {
  spread <- sd(fitted(fit))
  z <- (fitted(fit) - mean(y)) / spread
  if (fit$df.residual < 3 || spread < 1e-7 * sd(y) ||
        !all(independent_columns(cbind(x, z^2, z^3)))) {
    message("The RESET test of '", score, "' needs more distinct fitted values, or more rows.")
    return(list(statistic = NA_real_, p.value = NA_real_))
  }
  # The same test as on the raw score, whose fitted powers are almost collinear if it is near 1.
  standard <- (y - mean(y)) / spread
  lmtest::resettest(standard ~ 0 + x, power = 2:3, type = "fitted")
}

pb_age_trend <- function(table, scores, age, adjust = NULL, reference = NULL,
                         as_published = FALSE) {
  terms <- model_terms(table, age, adjust)
  trend <- function(score) {
    rows <- complete_rows(table, c(score, terms$columns), paste0("'", score, "'"))
    y <- as.double(rows[[score]])
    ages <- as.double(rows[[age]])
    refuse_constant(y, score)
    x <- build_design(terms, rows, reference)
    if (!attr(x, "kept")[2]) {
      refuse("'", age, "' does not vary among the rows that have '", score, "'.")
    }
    fit <- lm(y ~ 0 + x)
    refuse_exact_fit(residuals(fit), y, fit$df.residual, score)

    coefficients <- tidy(coef(fit), sqrt(diag(vcov(fit))), fit$df.residual)
    reset <- reset_test(fit, x, y, score)
    line <- matrix(colMeans(x), 21, ncol(x), byrow = TRUE)
    line[, 2] <- seq(min(ages), max(ages), length.out = 21)
    predicted <- predict(fit, list(x = line), se.fit = TRUE)
    list(
      estimates = data.frame(coefficients[2, ], r = cor(ages, y),
                             reset_statistic = unname(reset$statistic),
                             reset_p_value = unname(reset$p.value), n = nrow(rows)),
      coefficients = data.frame(term = colnames(x), coefficients),
      trend = keyed(tidy(predicted$fit, predicted$se.fit, predicted$df)[1:4], age = line[, 2]),
      points = data.frame(age = ages, value = y)
    )
  }
  each_score(scores, trend)
}
