# The Epigenetic Pacemaker (Snir, Farrell and Pellegrini, 2019), in base R.
source("common.R", local = TRUE)
source("epm_model.R", local = TRUE)
source("epm_trends.R", local = TRUE)
source("epm_tests.R", local = TRUE)
source("epm_held_out.R", local = TRUE)
source("epm_verdict.R", local = TRUE)

# The best sites first. Sites that tie, to nine digits, go by name.
select_sites <- function(betas, ages, select, sites, min_coverage) {
  t <- replace(outer(rep(1, nrow(betas)), ages), is.na(betas), NA)
  t <- t - rowMeans(t, na.rm = TRUE)
  s <- betas - rowMeans(betas, na.rm = TRUE)
  n <- rowSums(!is.na(betas))
  covariance <- function(x, y) rowSums(x * y, na.rm = TRUE) / (n - 1)
  of_betas <- covariance(s, s)
  of_ages <- covariance(t, t)
  scores <- switch(select,
    pearson = abs(covariance(s, t)) / sqrt(of_betas * of_ages),
    covariance = abs(covariance(s, t)) / sd(ages),
    variance = of_betas
  )
  usable <- n >= max(3, min_coverage * length(ages)) & of_betas > 1e-12 & of_ages > 1e-12 * var(ages)
  scores[!usable | var(ages) == 0] <- NA
  ranked <- order(-round(log(pmax(scores, 1e-12)), 9), rownames(betas), na.last = NA, method = "radix")
  rownames(betas)[head(ranked, sites)]
}

# betas: probes by samples. samples: a data frame, with the samples' names in its first column.
# site_list: probe IDs, or a data frame with the column probe.
pb_epm <- function(betas, samples, age, id = NULL, min_coverage = 0.5, seed = 1, sites = 1000,
                   select = "pearson", site_list = NULL, folds = NULL, permutations = 199,
                   as_published = FALSE) {
  samples <- samples_of(betas, samples, age, id)
  betas <- betas[, !is.na(samples$age), drop = FALSE]
  samples <- samples[!is.na(samples$age), ]
  ages <- samples$age
  people <- find_people(samples, seed)
  on_age <- is.null(site_list) && select != "variance"
  checked <- on_age && !as_published
  if (is.null(folds)) folds <- if (checked) 5 else 0
  if (is.data.frame(site_list)) site_list <- unique(site_list$probe)
  if (is.null(site_list) && anyDuplicated(rownames(betas))) {
    refuse("The beta matrix repeats the probe '", rownames(betas)[anyDuplicated(rownames(betas))],
           "'. Sites are selected by name, so average the repeats, or keep their EPICv2 suffixes.")
  }

  failed <- logical(length(ages))
  if (!as_published) {
    first <- head(order(as.character(rownames(betas)), method = "radix"), 1000)
    failed <- if (is.null(site_list)) find_failed(betas[first, , drop = FALSE], nrow(betas))
              else find_failed(take_sites(betas, site_list))
    betas[, failed] <- NA
  }
  if (is.null(site_list) && mixes_arrays(rownames(betas))) {
    betas <- take_sites(betas, unique(cut_suffix(rownames(betas))))
  }

  # Both use these samples alone, and give betas of all samples.
  chosen_by <- function(used) {
    if (!is.null(site_list)) return(take_sites(betas, site_list))
    used <- used & !failed
    probes <- select_sites(betas[, used, drop = FALSE], ages[used], select, sites, min_coverage)
    betas[probes, , drop = FALSE]
  }
  train <- function(used) {
    chosen <- chosen_by(used)
    usable <- find_usable(chosen[, used, drop = FALSE], ages[used], min_coverage)
    used <- which(used)[usable$samples]
    fit <- fit_pacemaker(chosen[usable$sites, used], ages[used])
    c(fit, list(betas = chosen[usable$sites, ], usable = usable))
  }

  fit <- train(rep(TRUE, length(ages)))
  kept <- fit$usable$samples
  samples[c("epigenetic_age", "acceleration")] <- NA_real_
  samples$epigenetic_age[kept] <- fit$e
  samples$coverage <- unname(colMeans(!is.na(fit$betas)))
  if (folds) {
    set.seed(seed)
    # The paper deals samples into folds, but a stated column of people wins.
    by_person <- !as_published || (!is.null(id) && anyDuplicated(na.omit(samples$id)))
    samples$fold <- if (by_person) deal_folds(people, folds) else sample(rep_len(seq_len(folds), length(ages)))
    samples$cv_age <- NA_real_
    for (fold in seq_len(folds)) {
      held_out <- samples$fold == fold
      rest <- train(!held_out)
      samples$cv_age[held_out] <-
        predict_pacemaker(rest$betas[, held_out, drop = FALSE], rest$rate, rest$start, min_coverage)$e
    }
  }

  basis <- if (checked && folds) "cv_age" else "epigenetic_age"
  known <- !is.na(samples[[basis]])
  t <- ages[known]
  e <- samples[[basis]][known]
  if (as_published) {
    trends <- fit_trends(t, e)
  } else {
    signal <- if (checked) forward_test(chosen_by, ages, people)
    trends <- judge(samples[known, ], e, seed, signal, rescale = basis == "cv_age")
    note_verdict(trends)
    samples[[basis]][known] <- e <- trends$e
  }
  best <- best_trend(trends$table)
  if (!is.na(best)) samples$acceleration[known] <- trends$residuals[[best]]
  if (basis == "cv_age") {
    note_flattery(samples, kept = !is.na(best))
    if (is.na(best)) samples$epigenetic_age <- NA_real_
  } else if (on_age) {
    note("caution", "The trends rest on the same samples that chose the sites for following age. That ",
         "flatters them, and can make a strong trend of pure noise.")
  }
  note_trends(trends$table, t)
  if (is.null(site_list) && length(fit$usable$sites) < sites) {
    note("info", "Only ", count(length(fit$usable$sites)), " sites vary and have enough values, so all were selected.")
  }
  note_left_out(fit$usable$sites, "sites")
  note_left_out(kept, "samples")

  null <- null_statistics(fit$betas[, kept], ages[kept], permutations, seed)
  ratio <- list(s = NA_real_, variance = NA_real_, test = finding("mann_kendall", n = length(t)))
  if (!is.na(best)) ratio <- ratio_test(t, e)
  quadratic <- if (is.na(best)) trends$quadratic else f_test(trends$rss, length(t))
  tests <- rbind(test_clock(fit, sum(!is.na(fit$betas[, kept])), null), ratio$test, quadratic)
  summary <- list(
    rss = fit$rss, rss_clock = fit$rss_clock, n_samples = sum(kept), n_sites = nrow(fit$betas),
    best_trend = best, clock_rejected = if (permutations >= 19) tests$p_value[2] <= 0.05 else NA,
    mann_kendall_s = ratio$s, mann_kendall_variance = ratio$variance
  )
  if (folds) summary$cv_correlation <- cor(samples$cv_age, ages, use = "na.or.complete")
  if (!as_published) {
    classical <- tests[c(1, NA, 3, 4, NA), c("statistic", "p_value")]
    pace <- if (is.na(best)) ratio$test else pace_test(t, trends$wild)
    tests <- rbind(tests[1:2, ], pace, trends$quadratic, trends$signal)
    tests$p_value[1] <- tests$p_value[2]
    tests[c("classical_statistic", "classical_p_value")] <- classical
    summary <- modifyList(list(follows_age = !is.na(best), best_trend = best, trend_of = basis), summary)
  }

  by_site <- data.frame(probe = rownames(fit$betas), rate = fit$rate, start = fit$start)
  tables <- list(samples = samples[names(samples) != "id"], sites = by_site, trends = trends$table, tests = tests)
  if (permutations) tables$permutations <- data.frame(statistic = null)
  list(tables = tables, summary = summary)
}

note_flattery <- function(samples, kept) {
  r <- cor(samples[c("epigenetic_age", "cv_age")], samples$age, use = "pairwise.complete.obs")
  if (isTRUE(r[1] - r[2] > 0.03)) {
    note("caution", sprintf(
      "Selection flatters `epigenetic_age`: its correlation with age is %.2f, against %.2f in held-out samples. %s.",
      r[1], r[2], if (kept) "Use `cv_age` and `acceleration`" else "It is left empty"
    ))
  }
}
