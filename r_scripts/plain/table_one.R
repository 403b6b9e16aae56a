# Table 1, for everyone and for each group. Counts are of people, and all else is weighted if there are weights.
table_one <- function(d, counted = NULL, by = NA, weights = NULL, quartiles = c(0.5, 0.25, 0.75)) {
  describe <- function(group, variable, x = if (variable %in% counted) factor(d[[variable]]) else d[[variable]]) {
    x <- x[used <- !is.na(x) & (is.na(group) | by %in% group)]
    row <- data.frame(variable, level = if (is.factor(x)) levels(x) else NA, group, n = length(x), percent = NA)
    s <- if (!is.null(weights)) svydesign(~1, weights = weights[used], data = data.frame(x))
    if (is.factor(x)) row[4:5] <- list(n <- c(table(x)), 100 * if (length(s)) coef(svymean(~x, s)) else n / sum(n))
    found <- if (is.factor(x)) NA else if (is.null(s)) c(mean(x), sd(x), quantile(x, quartiles)) else
      c(coef(svymean(~x, s)), sqrt(coef(svyvar(~x, s))), coef(svyquantile(~x, s, quartiles, ci = FALSE)))
    replace(row, c("mean", "sd", "median", "q1", "q3"), as.list(unname(found)))
  }
  rows <- outer(c(NA, levels(factor(by))), names(d), \(group, variable) Map(describe, group, variable))
  list(tables = list(characteristics = do.call(rbind, rows)))
}
