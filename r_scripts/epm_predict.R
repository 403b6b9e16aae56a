# Epigenetic ages of new samples, from a fitted Epigenetic Pacemaker.
source("common.R", local = TRUE)
source("epm_model.R", local = TRUE)

# Samples that are not high and low at the sites where their own age says they should be.
unlike_model <- function(betas, expected) {
  note_failed(vapply(seq_len(ncol(betas)), function(j) {
    both <- na.omit(cbind(x = expected[, j], y = betas[, j]))
    n <- nrow(both)
    n >= 30 && var(both[, "x"]) * (n - 1) / n >= 0.15^2 && cov(both)["x", "y"] < 0.2 * var(both[, "x"])
  }, TRUE))
}

# betas: probes by samples. model: a data frame of probe, rate and start.
pb_epm_predict <- function(betas, model, min_coverage = 0.5, as_published = FALSE) {
  sites <- take_sites(betas, model$probe)
  predicted <- predict_pacemaker(sites, model$rate, model$start, min_coverage)
  if (all(is.na(predicted$e))) {
    refuse("The beta matrix has no sample with ", 100 * min_coverage, "% of the model's sites. ",
           "Check the probe IDs, or fit the model again with a ", opt("site_list"), " that both cohorts have.")
  }
  note_left_out(!is.na(predicted$e), "samples")
  if (!as_published) predicted$e[unlike_model(sites, model$start + outer(model$rate, predicted$e))] <- NA
  samples <- data.frame(
    sample = colnames(betas), epigenetic_age = predicted$e, coverage = predicted$coverage
  )
  list(tables = list(samples = samples), summary = list(n_sites = nrow(model)))
}
