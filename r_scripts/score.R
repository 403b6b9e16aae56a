# Scores methylation data with epigenetic clocks, by the published rules of DunedinPACE and
# FraminghamPACE. Base R suffices.
#
# betas    a matrix of probes by samples
# clock    a list of clocks. Each is a list of name, rules, transform, intercept, age_weight,
#          female_weight and checksum, and of weights, fill, background and importance, which
#          each hold the vectors `probe` and `value`
# samples  a data frame with the sample names in column `sample`, or else in its first

source("common.R", local = TRUE)
source("probes.R", local = TRUE)

pb_score <- function(betas, clock, samples = NULL, sample = NULL, age = NULL, sex = NULL,
                     impute = NULL, min_coverage = NULL, normalised = FALSE,
                     as_published = FALSE) {
  people <- data.frame(sample = colnames(betas), age = NA_real_, female = NA)
  if (!is.null(samples)) {
    sheet <- samples[match(people$sample, samples[[or(sample, 1)]]), ]
    people$age <- as.numeric(sheet[[or(age, "age")]])
    people$female <- or(sheet[[or(sex, "sex")]], NA) == "female"
  }
  if (as_published) clock <- lapply(clock, by_published_rules)
  results <- lapply(clock, score_clock, betas, people, impute, min_coverage, normalised,
                    as_published)
  gather <- function(name) stack_rows(lapply(results, `[[`, name))

  scores <- gather("scores")
  if (all(is.na(scores$score))) {
    refuse("No sample can be scored. ",
           paste0(unique(paste0(scores$clock, ": ", scores$status, ".")), collapse = " "))
  }
  by_clock <- function(values) split(values, factor(scores$clock, unique(scores$clock)))
  wide <- by_clock(scores$score)
  if (!is.null(samples)) {
    residuals <- lapply(wide, age_residuals, people$age)
    scores$age <- people$age
    scores$residual <- unlist(residuals, use.names = FALSE)
    wide[paste0(names(residuals), "_residual")] <- residuals
  }

  clocks <- gather("clocks")
  tables <- list(scores = scores, probes = gather("probes"), clocks = clocks,
                 by_sample = data.frame(sample = people$sample, wide, check.names = FALSE))
  if (normalised) tables$normalised <- gather("normalised")
  checksums <- setNames(as.list(clocks$checksum), paste0("checksum_", clocks$clock))
  list(tables = tables, summary = checksums)
}

or <- function(value, default) if (is.null(value)) default else value

by_probe <- function(field, probes) as.numeric(field$value)[match(probes, field$probe)]

has_background <- function(clock) clock$rules != "linear" && length(clock$background$probe) > 0

has_importance <- function(clock) clock$rules %in% c("framinghampace", "trained")

# FraminghamPACE's authors normalise to the training means, though they train on raw betas.
by_published_rules <- function(clock) {
  if (clock$rules != "trained") return(clock)
  if (!has_background(clock)) {
    note("caution", clock$name, " was trained on raw betas, but as published it scores normalised ones. ",
         "That can ruin its scores: leave out ", opt("as_published"), " to score raw betas.")
  }
  replace(clock, c("rules", "background"), list("framinghampace", clock$fill))
}

score_clock <- function(clock, betas, people, impute, min_coverage, normalised, as_published) {
  normalises <- has_background(clock)
  # A trained clock's gaps take the training means, as they did in training.
  impute <- or(impute, if (clock$rules == "trained") "per_sample" else "cohort")
  probes <- if (normalises) clock$background$probe else clock$weights$probe
  scoring <- match(clock$weights$probe, probes)
  panel <- select_probes(betas, probes)
  gaps <- is.na(panel$betas)

  published <- switch(clock$rules, framinghampace = , trained = 0.75, linear = 0.8,
                      dunedinpace = if (panel$suffixed) 0.7 else 0.8)
  threshold <- or(min_coverage, published)
  checked <- check_coverage(clock, gaps, panel$absent, scoring, threshold)
  passed <- checked$status == "ok"
  x <- panel$betas
  if (!all(passed)) {
    x <- x[, passed, drop = FALSE]
    gaps <- gaps[, passed, drop = FALSE]
  }
  missing <- rowSums(gaps)
  needed <- if (clock$rules == "dunedinpace") threshold else 0.8
  sparse <- !panel$absent & missing > 0 & (missing == ncol(x) | 1 - missing / ncol(x) < needed)
  fills <- fill_values(clock, x, probes, panel$absent, missing, sparse)
  if (!as_published) fills$cohort$replaced[scoring] <- FALSE

  # Only the samples that the two ways to impute treat differently are ranked twice.
  used <- prepare_betas(x, gaps, fills$cohort, clock, scoring)
  alone <- used
  again <- which(any(fills$cohort$replaced) | colSums(gaps) > sum(panel$absent))
  alone[, again] <- prepare_betas(x, gaps, fills$per_sample, clock, scoring, again)
  sums <- matrix(NA_real_, nrow(people), 2, dimnames = list(NULL, names(fills)))
  sums[passed, ] <- c(colSums(used * clock$weights$value), colSums(alone * clock$weights$value))

  offset <- rep(clock$intercept, nrow(people))
  if (clock$age_weight != 0) offset <- offset + clock$age_weight * people$age
  if (clock$female_weight != 0) offset <- offset + clock$female_weight * people$female
  score <- offset + sums
  if (clock$transform == "horvath") score <- ifelse(score < 0, 21 * exp(score) - 1, 21 * score + 20)

  status <- checked$status
  status[status == "ok" & is.na(sums[, impute])] <- "no fill value for a missing probe"
  status[status == "ok" & is.na(offset)] <- "needs age and sex from a sample sheet"
  for (reason in setdiff(status, "ok")) {
    note("dropped", clock$name, ": ", sum(status == reason), " of ", length(status),
         " samples have no score: ", reason, ".")
  }

  if (clock$rules == "trained" && !normalises) {
    note("info", clock$name, ": scored on raw betas, as it was trained. ", opt("as_published"), " normalises them.")
  }
  if (any(passed)) {
    remark_on_scoring_probes(clock, impute, missing[scoring] == ncol(x), sparse[scoring],
                             fills[[impute]]$replaced[scoring])
  }

  weight <- replace(numeric(length(probes)), scoring, clock$weights$value)
  result <- list(
    scores = data.frame(
      sample = people$sample, clock = clock$name, score = score[, impute],
      coverage = checked$coverage, status = status,
      background_coverage = if (normalises) checked$background else NA_real_,
      imputation_shift = score[, "cohort"] - score[, "per_sample"], row.names = NULL
    ),
    probes = data.frame(
      clock = clock$name, probe = probes, weight = weight, absent = panel$absent,
      missing = as.integer(missing), fills[[impute]]
    )[panel$absent | missing > 0, ],
    clocks = describe_clock(clock, threshold, sum(status == "ok"), mean(checked$coverage[passed]))
  )
  if (normalised) {
    whole <- matrix(NA_real_, length(probes), nrow(people), dimnames = list(NULL, people$sample))
    whole[, passed] <- prepare_betas(x, gaps, fills[[impute]], clock, seq_along(probes))
    result$normalised <- data.frame(clock = clock$name, probe = probes, whole, check.names = FALSE)
  }
  result
}

remark_on_scoring_probes <- function(clock, impute, absent, sparse, replaced) {
  say <- function(which, ...) {
    counts <- prettyNum(c(sum(which), length(which)), big.mark = ",")
    if (any(which)) note("changed", clock$name, ": ", counts[1], " of ", counts[2], " scoring probes ", ...)
  }
  say(absent, "are absent, or blank in every sample.")
  say(sparse & !absent, "are missing in many samples. ", if (any(replaced)) {
    "The published rules replace them in every sample; see imputation_shift."
  } else if (has_background(clock) && impute == "cohort") {
    paste0("Only their gaps were filled; ", opt("as_published"), " replaces them in every sample.")
  } else {
    "The table `probes` has their fill values."
  })
}

check_coverage <- function(clock, gaps, absent, scoring, threshold) {
  importance <- rep(1, length(scoring))
  if (has_importance(clock)) importance <- by_probe(clock$importance, clock$weights$probe)
  coverage <- colSums(importance * !gaps[scoring, , drop = FALSE]) / sum(importance)
  lacking <- colSums(gaps)

  # From the last rule to the first, so that the first one broken is the one reported.
  status <- rep("ok", ncol(gaps))
  status[coverage < threshold - 1e-12 | coverage < 1e-12] <- "too few scoring probes observed"
  if (clock$rules == "dunedinpace") {
    observed <- 1 - (lacking - sum(absent)) / nrow(gaps)
    too_few <- \(present) sum(present) / length(present) < threshold
    status[observed < threshold] <- "too few background probes observed"
    if (too_few(!absent)) status[] <- "too few background probes in the data"
    if (too_few(!absent[scoring])) status[] <- "too few scoring probes in the data"
  }
  list(coverage = coverage, background = 1 - lacking / nrow(gaps), status = status)
}

# For each way to impute: every probe's fill value, its source, and whether it replaces all betas.
fill_values <- function(clock, x, probes, absent, missing, sparse) {
  normalises <- has_background(clock)
  own <- by_probe(clock$fill, probes)
  from_background <- normalises & (absent | is.na(own))
  per_sample <- data.frame(
    fill = ifelse(from_background, by_probe(clock$background, probes), own),
    fill_source = ifelse(from_background, "background mean", "clock reference"),
    replaced = FALSE
  )

  common <- !absent & missing > 0 & !sparse
  cohort <- per_sample
  cohort$fill[common] <- exact_means(x[common, , drop = FALSE], n = ncol(x) - missing[common])
  cohort$fill_source[common] <- "cohort mean"
  cohort$fill[sparse] <- own[sparse]
  cohort$replaced <- sparse & normalises

  lapply(list(cohort = cohort, per_sample = per_sample), function(way) {
    way$fill_source[is.na(way$fill)] <- "none"
    way
  })
}

# These rows and columns of x, filled and, if the clock has a background, quantile-normalised to it.
prepare_betas <- function(x, gaps, way, clock, rows, columns = seq_len(ncol(x))) {
  target <- sort(as.numeric(clock$background$value))
  replaced <- which(way$replaced)
  one <- function(column) {
    betas <- x[, column]
    filled <- c(which(gaps[, column]), replaced)
    betas[filled] <- way$fill[filled]
    if (has_background(clock)) to_quantiles(betas[rows], betas, target) else betas[rows]
  }
  matrix(vapply(columns, one, numeric(length(rows))), length(rows))
}

describe_clock <- function(clock, threshold, scored, coverage) {
  percent <- round(100 * coverage, 1)
  rating <- if (isTRUE(percent > 90)) "Good" else if (isTRUE(percent > 75)) "Moderate" else "Poor"
  data.frame(
    clock = clock$name, rules = clock$rules, probes = length(clock$weights$probe),
    background_probes = length(clock$background$probe), threshold = threshold, scored = scored,
    coverage = coverage, rating = if (has_importance(clock)) rating else NA_character_,
    checksum = clock$checksum
  )
}

age_residuals <- function(score, age) {
  known <- !is.na(score + age)
  if (sum(known) < 3 || length(unique(age[known])) < 2) return(rep(NA_real_, length(score)))
  unname(residuals(lm(score ~ age, na.action = na.exclude)))
}
