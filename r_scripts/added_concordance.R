# Paired tests of concordance, as in survival::concordance(fit1, fit2), with the sample's variance.
# A ranking is a list of a model's `concordance`, the names of its `rows`, and their `influence`.

added_concordance <- function(whole, covariates, sample) {
  found <- concordance_differences(list(whole, covariates), sample)
  with(found, data.frame(added_concordance = estimate, added_concordance_std_error = std_error,
                         added_concordance_low = conf_low, added_concordance_high = conf_high,
                         added_concordance_p_value = p_value))
}

# Every pair of scores, on the rows that all their models use.
score_comparisons <- function(rankings, refit, sample, label) {
  each <- lapply(rankings, `[[`, "rows")
  rows <- Reduce(intersect, each)
  if (any(lengths(each) > length(rows))) {
    note("info", "For ", label, ", the scores are compared on the ", length(rows), " rows that have all.")
    rankings <- tryCatch(suppressMessages(lapply(names(each), refit, rows)), error = \(error) NULL)
  }
  if (is.null(rankings)) note("caution", "For ", label, ", too few rows have every score, so no two are compared.")
  found <- if (is.null(rankings)) tidy(NA_real_, NA_real_) else concordance_differences(rankings, sample)
  pairs <- combn(names(each), 2)
  data.frame(score = pairs[1, ], other = pairs[2, ], found, n = length(rows))
}

concordance_differences <- function(rankings, sample) {
  values <- unname(sapply(rankings, `[[`, "concordance"))
  influence <- sapply(rankings, `[[`, "influence")
  found <- sample_covariance(sample, influence - influence[, 1], rankings[[1]]$rows)
  a <- combn(length(values), 2)[1, ]
  b <- combn(length(values), 2)[2, ]
  v <- found$matrix
  errors <- sqrt(pmax(diag(v)[a] + diag(v)[b] - 2 * v[cbind(a, b)], 0))
  # Where two models rank everyone alike, the error is only rounding.
  tidy(values[a] - values[b], ifelse(errors > 1e-7, errors, NA_real_), found$df)
}
