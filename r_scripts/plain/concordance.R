# Cox models' tables, with paired tests of Harrell's concordance: against the covariates alone, and between scores.
cox_tables <- function(effects, compared = effects) {
  harrell <- \(fit) concordancefit(fit$y, -round(fit$linear.predictors, 12), fit$strata, fit$weights, influence = 1)
  ranking <- \(effects) lapply(effects, \(one) c(one, list(ranked = harrell(one$fit))))
  gain <- function(one, other, influence = one$ranked$dfbeta - other$dfbeta, design = one$fit$survey.design) {
    error <- if (is.null(design)) sqrt(sum(influence^2)) else c(SE(svytotal(influence / weights(design), design)))
    tidy(one$ranked$concordance - other$concordance, if (error > 1e-7) error else NA_real_, one$df)
  }
  models <- do.call(rbind, lapply(ranking(effects), \(one) with(gain(one, harrell(one$without)), cbind(
    one$labels, concordance = one$ranked$concordance, added_concordance = estimate,
    added_concordance_std_error = std_error, added_concordance_p_value = p_value
  ))))
  pair <- \(two) cbind(two[[1]]$labels, other = two[[2]]$labels$score, gain(two[[1]], two[[2]]$ranked))
  pairs <- \() each(split(ranking(compared), labels_but(compared, "score")), \(same) combn(same, 2, pair, FALSE))
  effect_tables(effects, "hazard_ratio", list(models = models), if (length(compared)) list(comparisons = with_q(pairs())))
}
