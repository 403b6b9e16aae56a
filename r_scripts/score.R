# Scores methylation data with epigenetic clocks. Base R suffices.
#
# betas      a matrix of probes by samples; the whole array, if a clock standardises
# clock      a list of clocks, as score_clock.R describes them
# samples    a data frame with the sample names in column `sample`, or else in its first
# fill       a data frame of `probe` and `value`: betas for probes that a clock has no value for
# landmarks  the same: blood betas, by which to tell whether a sample is methylation data
# section    the same, for a cross-section of the array: needed only if a clock standardises
# calibration  a gold standard's `probe` and `value`, and the names of the `clocks` to calibrate for

source("bmiq.R", local = TRUE)
source("common.R", local = TRUE)
source("covariates.R", local = TRUE)
source("likeness.R", local = TRUE)
source("score_clock.R", local = TRUE)

pb_score <- function(betas, clock, samples = NULL, fill = NULL, landmarks = NULL, sample = NULL,
                     age = NULL, sex = NULL, adjust = NULL, impute = NULL, min_coverage = NULL,
                     normalised = FALSE, as_published = FALSE, calibration = NULL, section = NULL) {
  if (as_published) clock <- lapply(clock, by_published_rules)
  people <- data.frame(sample = colnames(betas), age = NA_real_, female = NA,
                       unlike = unlike_methylation(betas, clock, landmarks))
  standardising <- vapply(clock, \(one) one$rules$preprocessing == "standardise", NA)
  people$part <- if (any(standardising)) part_of_array(betas, section) else FALSE
  if (!is.null(samples)) {
    sheet <- samples[match(people$sample, samples[[or(sample, 1)]]), ]
    people$age <- as.numeric(sheet[[or(age, "age")]])
    people$female <- as.character(or(sheet[[or(sex, "sex")]], NA)) == "female"
  }
  if (!is.null(calibration)) calibrated <- calibrate_cohort(betas, calibration, or(min_coverage, 0.8))
  results <- lapply(clock, function(one) {
    if (one$name %in% calibration$clocks) {
      one[c("fill", "blood_fill")] <- list(calibration, FALSE)
      betas <- calibrated
      people$not_calibrated <- colSums(!is.na(betas)) == 0
    }
    score_clock(one, betas, people, fill, impute, min_coverage, normalised, as_published)
  })
  gather <- function(name) stack_rows(lapply(results, `[[`, name))

  scores <- gather("scores")
  clocks <- gather("clocks")
  if (all(is.na(scores$score))) {
    refuse("No sample can be scored. ", paste0(clocks$clock, ": ", clocks$reason, ".", collapse = " "))
  }
  # To drop a score for its value alone would bias what follows, so one out of range is handed on.
  handed_on <- replace(scores$score, !as_published & !scores$status %in% STATUSES[c("ok", "range")], NA)
  wide <- split(handed_on, factor(scores$clock, clocks$clock))
  if (!is.null(samples)) {
    model <- model_terms(sheet, or(age, "age"), adjust)
    residuals <- lapply(wide, \(score) adjusted(score, people$age, model, sheet))
    scores$age <- people$age
    scores$residual <- unlist(residuals, use.names = FALSE)
    years <- if (any(people$age > 130, na.rm = TRUE)) NA_real_ else people$age
    could_be_years <- clocks$clock[clocks$unit %in% c("years", NA)]
    scores$difference <- ifelse(scores$clock %in% could_be_years, handed_on - years, NA_real_)
    differences <- lapply(wide[clocks$unit %in% "years"], \(score) score - years)
    wide[sprintf("%s_residual", names(residuals))] <- residuals
    wide[sprintf("%s_difference", names(differences))] <- differences
  }

  tables <- list(scores = scores, probes = gather("probes"), clocks = clocks,
                 by_sample = data.frame(sample = people$sample, wide, check.names = FALSE))
  if (any(tables$probes$missing > 0 & !tables$probes$fill_source %in% c("none", "left out"))) {
    note("changed", "Missing betas were filled in. The table `probes` says where, and with what.")
  }
  if (normalised) tables$normalised <- gather("normalised")
  list(tables = tables)
}

# The gold standard's probes that the matrix has. A sample that cannot be calibrated has no value.
calibrate_cohort <- function(betas, calibration, min_coverage) {
  gold <- tryCatch(fit_gold(calibration$value), no_mixture = \(.) refuse("These betas cannot be a gold standard."))
  panel <- select_probes(betas, calibration$probe)
  calibrated <- array(NA_real_, dim(panel$betas), list(calibration$probe, colnames(betas)))
  for (sample in seq_len(ncol(betas))) {
    observed <- !is.na(panel$betas[, sample])
    if (sum(observed) < max(1, min_coverage * length(observed))) next
    calibrated[observed, sample] <- tryCatch(bmiq(panel$betas[observed, sample], gold), no_mixture = \(.) NA)
  }
  note("info", "Calibrated to the gold standard: ", toString(calibration$clocks), ".")
  calibrated[!panel$absent, , drop = FALSE]
}

# FraminghamPACE's authors normalise to the training means, though they train on raw betas.
by_published_rules <- function(clock) {
  if (is.null(clock$rules$as_published)) return(clock)
  if (!normalises(clock)) {
    note("caution", clock$name, " was trained on raw betas, but as published it scores normalised ones. ",
         "That can ruin its scores: leave out ", opt("as_published"), " to score raw betas.")
  }
  replace(clock, c("rules", "background"), list(clock$rules$as_published, clock$fill))
}

# The residuals of the score on age and the other covariates.
adjusted <- function(score, age, model, sheet) {
  known <- !is.na(score) & rowSums(lacking(model, sheet)) == 0
  left <- rep(NA_real_, length(score))
  if (sum(known) < 3 || length(unique(age[known])) < 2) return(left)
  fit <- lm(score[known] - mean(score[known]) ~ 0 + build_design(model, sheet[known, ]))
  if (fit$df.residual > 0) left[known] <- residuals(fit)
  left
}
