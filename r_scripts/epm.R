# The Epigenetic Pacemaker (Snir, Farrell and Pellegrini, 2019), in base R.
source("common.R", local = TRUE)
source("epm_model.R", local = TRUE)
source("epm_trends.R", local = TRUE)
source("epm_tests.R", local = TRUE)

# The best sites first. Sites that tie, to nine digits, go by name.
select_sites <- function(betas, ages, select, sites, min_coverage) {
  scores <- apply(betas, 1, function(site) {
    s <- site[!is.na(site)]
    t <- ages[!is.na(site)]
    if (length(s) < max(3, min_coverage * length(ages)) || var(s) <= 1e-12 || all(t == t[1])) {
      return(NA)
    }
    switch(select, pearson = abs(cor(s, t)), covariance = abs(cov(s, t)) / sd(ages), variance = var(s))
  })
  ranked <- order(-round(log(pmax(scores, 1e-12)), 9), rownames(betas), na.last = NA, method = "radix")
  rownames(betas)[head(ranked, sites)]
}

# betas: probes by samples. samples: a data frame, with the samples' names in its first column.
# site_list: probe IDs, or a data frame with the column probe.
pb_epm <- function(betas, samples, age, min_coverage = 0.5, sites = 1000, select = "pearson",
                   site_list = NULL, folds = 0, permutations = 199, seed = 1,
                   as_published = FALSE) {
  ages <- ages_of(betas, samples, age)
  betas <- betas[, !is.na(ages), drop = FALSE]
  ages <- ages[!is.na(ages)]
  if (is.data.frame(site_list)) site_list <- unique(site_list$probe)
  if (is.null(site_list) && anyDuplicated(rownames(betas))) {
    refuse("The beta matrix repeats the probe '", rownames(betas)[anyDuplicated(rownames(betas))],
           "'. Sites are selected by name, so average the repeats, or keep their EPICv2 suffixes.")
  }

  # Selects and fits with these samples alone. `betas` in the answer has all samples.
  train <- function(used) {
    probes <- site_list
    if (is.null(probes)) {
      probes <- select_sites(betas[, used, drop = FALSE], ages[used], select, sites, min_coverage)
    }
    chosen <- take_sites(betas, probes)
    usable <- find_usable(chosen[, used, drop = FALSE], ages[used], min_coverage)
    used <- which(used)[usable$samples]
    fit <- fit_pacemaker(chosen[usable$sites, used], ages[used])
    c(fit, list(betas = chosen[usable$sites, ], usable = usable))
  }

  fit <- train(rep(TRUE, length(ages)))
  kept <- fit$usable$samples
  if (is.null(site_list) && length(fit$usable$sites) < sites) {
    message("Only ", format(length(fit$usable$sites), big.mark = ","),
            " sites vary and have enough values, so all were selected.")
  }
  note_left_out(fit$usable$sites, "sites")
  note_left_out(kept, "samples")
  trends <- fit_trends(ages[kept], fit$e)
  note_trends(trends$table, ages[kept])
  tests <- test_pacemaker(fit$betas[, kept], ages[kept], fit, trends$rss, permutations, seed)

  by_sample <- data.frame(
    sample = colnames(betas), age = ages, epigenetic_age = NA_real_, acceleration = NA_real_,
    coverage = unname(colMeans(!is.na(fit$betas)))
  )
  by_sample$epigenetic_age[kept] <- fit$e
  by_sample$acceleration[kept] <- trends$residuals
  summary <- c(
    list(rss = fit$rss, rss_clock = fit$rss_clock, n_samples = sum(kept), n_sites = nrow(fit$betas),
         best_trend = trends$table$trend[trends$table$best]),
    tests$summary
  )

  if (folds) {
    set.seed(seed)
    by_sample$fold <- sample(rep(seq_len(folds), length.out = length(ages)))
    by_sample$cv_age <- NA_real_
    for (fold in seq_len(folds)) {
      held_out <- by_sample$fold == fold
      rest <- train(!held_out)
      by_sample$cv_age[held_out] <-
        predict_pacemaker(rest$betas[, held_out, drop = FALSE], rest$rate, rest$start, min_coverage)$e
    }
    summary$cv_correlation <- cor(by_sample$cv_age, ages, use = "na.or.complete")
  }

  by_site <- data.frame(probe = rownames(fit$betas), rate = fit$rate, start = fit$start)
  list(
    tables = c(list(samples = by_sample, sites = by_site, trends = trends$table), tests$tables),
    summary = summary
  )
}
