# One clock's scores. A clock is a list of
#
# name, checksum, transform, intercept, age_weight, female_weight
# weights, squared, fill, background, importance   each holds the vectors `probe` and `value`
# blood_fill   whether `fill` holds blood medians, for want of the clock's own values
# rules        name, preprocessing, aggregate, imputation, coverage, threshold, suffixed_threshold,
#              and as_published: the rules that take their place in the authors' procedure
# about        tissue, unit, citation, and the lowest and highest plausible score

source("probes.R", local = TRUE)

or <- function(value, default) if (is.null(value)) default else value

by_probe <- function(field, probes) as.numeric(field$value)[match(probes, field$probe)]

normalises <- function(clock) clock$rules$preprocessing == "quantile"

# By coverage rule: the share of the squared weights that a sound score has observed.
LEAST_WEIGHT <- c(probes = 0.75, background = 0.5, importance = 0)

STATUSES <- c(
  ok = "ok",
  scoring_in_data = "too few scoring probes in the data",
  background_in_data = "too few background probes in the data",
  background = "too few background probes observed",
  scoring = "too few scoring probes observed",
  fill = "no fill value for a missing probe",
  covariates = "needs age and sex from a sample sheet",
  calibration = "cannot be calibrated",
  unlike = "unlike methylation data",
  part = "standardised over too few probes",
  filled = "much of the weight was filled",
  range = "outside the plausible range"
)

score_clock <- function(clock, betas, people, supplied, impute, min_coverage, normalised, as_published) {
  rules <- clock$rules
  impute <- or(impute, rules$imputation)
  probes <- if (normalises(clock)) clock$background$probe else clock$weights$probe
  scoring <- match(clock$weights$probe, probes)
  panel <- select_probes(betas, probes)
  gaps <- is.na(panel$betas)

  threshold <- or(min_coverage, or(if (panel$suffixed) rules$suffixed_threshold, rules$threshold))
  checked <- check_coverage(clock, gaps, panel$absent, scoring, threshold)
  passed <- checked$status == "ok"
  x <- panel$betas
  if (!all(passed)) {
    x <- x[, passed, drop = FALSE]
    gaps <- gaps[, passed, drop = FALSE]
  }
  missing <- rowSums(gaps)
  needed <- if (rules$coverage == "background") threshold else 0.8
  donors <- as_published | !people$unlike[passed]
  lacking <- rowSums(gaps[, donors, drop = FALSE])
  common <- lacking < sum(donors) & 1 - lacking / sum(donors) >= needed
  given <- supplied_values(clock, probes, supplied)
  # The mean of ten of the cohort's samples is preferred to another study's blood median.
  if (isTRUE(clock$blood_fill) && !as_published) common <- common | (is.na(given) & sum(donors) - lacking >= 10)
  sparse <- !panel$absent & missing > 0 & !common
  fills <- fill_values(clock, x[, donors, drop = FALSE], probes, given, panel$absent, missing, sparse)
  if (!as_published) fills$cohort$replaced[scoring] <- FALSE

  # Only the samples that the two ways to impute treat differently are ranked twice.
  used <- list(cohort = prepare_betas(x, gaps, fills$cohort, clock, scoring))
  used$per_sample <- used$cohort
  again <- which(any(fills$cohort$replaced) | colSums(gaps) > sum(panel$absent))
  used$per_sample[, again] <- prepare_betas(x, gaps, fills$per_sample, clock, scoring, again)
  standardises <- rules$preprocessing == "standardise"
  scaled <- if (standardises) standardiser(betas[, passed, drop = FALSE]) else identity
  sums <- matrix(NA_real_, nrow(people), 2, dimnames = list(NULL, names(fills)))
  for (way in names(fills)) {
    left_out <- (gaps & fills[[way]]$fill_source == "left out")[scoring, , drop = FALSE]
    sums[passed, way] <- weigh(scaled(used[[way]]), left_out, clock)
  }

  offset <- rep(clock$intercept, nrow(people))
  if (clock$age_weight != 0) offset <- offset + clock$age_weight * people$age
  if (clock$female_weight != 0) offset <- offset + clock$female_weight * people$female
  both <- offset + sums
  if (clock$transform == "horvath") both[] <- ifelse(both < 0, 21 * exp(both) - 1, 21 * both + 20)
  score <- both[, impute]

  failures <- list(
    fill = replace(passed, passed, is.na(colSums(used[[impute]]))),
    covariates = is.na(offset),
    unlike = people$unlike | is.na(score),
    part = standardises & people$part,
    filled = checked$weight < min(LEAST_WEIGHT[[rules$coverage]], threshold) - 1e-12,
    range = score < or(clock$about$lowest, -Inf) | score > or(clock$about$highest, Inf)
  )
  status <- replace(checked$status, people$not_calibrated, "calibration")
  for (rule in names(failures)) status[which(status == "ok" & failures[[rule]])] <- rule
  for (rule in setdiff(status, "ok")) {
    kept <- rule %in% c("unlike", "part", "filled", "range")
    note(if (kept) "caution" else "dropped", clock$name, ": ",
         counted(sum(status == rule), "sample(s) has/have ", of = length(status)),
         if (kept) "a doubtful" else "no", " score: ", STATUSES[[rule]], ".",
         if (kept && rule != "range" && !as_published) {
           agreed(sum(status == rule), " It/They is/are left out of by_sample and the residuals.")
         })
  }

  if (!is.null(rules$as_published) && !normalises(clock)) {
    note("info", clock$name, ": scored on raw betas, as it was trained. ", opt("as_published"), " normalises them.")
  }
  if (any(passed)) {
    remark_on_scoring_probes(clock, impute, missing[scoring] == ncol(x), sparse[scoring],
                             fills[[impute]]$replaced[scoring])
  }
  uneven <- sum(status == "ok" & checked$weight < 0.95)
  if (uneven >= 3 && uneven < sum(status == "ok")) {
    note("caution", clock$name, ": ", count(uneven), " of ", count(length(status)), " samples had over 5% of the weight ",
         "filled, and the others less. If they are from another array or batch, adjust for that.")
  }
  unsupplied <- sum(missing > 0 & fills[[impute]]$fill_source == "clock reference" & !probes %in% supplied$probe)
  if (!is.null(supplied) && isTRUE(clock$blood_fill) && unsupplied) {
    note("caution", clock$name, ": ", counted(unsupplied, "scoring probe(s)", of = length(probes)),
         " took blood medians, since ", opt("fill"), " has no value for ", agreed(unsupplied, "it/them."))
  }

  weight <- replace(numeric(length(probes)), scoring, clock$weights$value)
  result <- list(
    scores = data.frame(
      sample = people$sample, clock = clock$name, score = score,
      coverage = checked$coverage, status = unname(STATUSES[status]),
      background_coverage = if (normalises(clock)) checked$background else NA_real_,
      imputation_shift = both[, "cohort"] - both[, "per_sample"], weight_coverage = checked$weight, row.names = NULL
    ),
    probes = data.frame(
      clock = clock$name, probe = probes, weight = weight, absent = panel$absent,
      missing = as.integer(missing), fills[[impute]]
    )[panel$absent | missing > 0, ],
    clocks = describe_clock(clock, threshold, score, status, mean(checked$coverage[passed]))
  )
  if (normalised) {
    whole <- matrix(NA_real_, length(probes), nrow(people), dimnames = list(NULL, people$sample))
    whole[, passed] <- scaled(prepare_betas(x, gaps, fills[[impute]], clock, seq_along(probes)))
    result$normalised <- data.frame(clock = clock$name, probe = probes, whole, check.names = FALSE)
  }
  result
}

# The function that standardises some of the probes by each sample's mean and SD over all of them.
standardiser <- function(betas) {
  sds <- vapply(seq_len(ncol(betas)), \(column) sd(betas[, column], na.rm = TRUE), 0)
  \(x) t((t(x) - colMeans(betas, na.rm = TRUE)) / replace(sds, sds^2 <= 1e-12, NA))
}

# Each sample's score, less the intercept and the covariates' part.
weigh <- function(x, left_out, clock) {
  weights <- clock$weights$value
  if (clock$rules$aggregate == "mean") {
    ground <- by_probe(clock$fill, clock$weights$probe)
    terms <- replace(weights * (x - ground), left_out, NA)
    at_ground <- clock$intercept + sum(weights * ground)
    return((colSums(terms, na.rm = TRUE) + at_ground) / colMeans(!left_out) - clock$intercept)
  }
  squared <- match(clock$squared$probe, clock$weights$probe)
  colSums(weights * x) + colSums(as.numeric(clock$squared$value) * x[squared, , drop = FALSE]^2)
}

remark_on_scoring_probes <- function(clock, impute, absent, sparse, replaced) {
  say <- function(which, ...) {
    words <- paste0("scoring probe(s) ", ...)
    if (any(which)) note("changed", clock$name, ": ", counted(sum(which), words, of = length(which)))
  }
  say(absent, "is/are absent, or blank in every sample. The cause may be another array, or a filtered or cut file. ",
      "Filled probes can shift the scores.")
  say(sparse & !absent, "is/are missing in many samples. ", if (any(replaced)) {
    "The published rules replace it/them in every sample; see imputation_shift."
  } else if (normalises(clock) && impute == "cohort") {
    paste0("Only the missing betas were filled; ", opt("as_published"), " replaces it/them in every sample.")
  } else {
    "The table `probes` has its/their fill value(s)."
  })
}

check_coverage <- function(clock, gaps, absent, scoring, threshold) {
  importance <- rep(1, length(scoring))
  if (clock$rules$coverage == "importance") importance <- by_probe(clock$importance, clock$weights$probe)
  coverage <- colSums(importance * !gaps[scoring, , drop = FALSE]) / sum(importance)
  squares <- clock$weights$value^2 + pmax(by_probe(clock$squared, clock$weights$probe)^2, 0, na.rm = TRUE)
  weight <- colSums(squares * !gaps[scoring, , drop = FALSE]) / sum(squares)
  lacking <- colSums(gaps)

  # From the last rule to the first, so that the first one broken is the one reported.
  status <- rep("ok", ncol(gaps))
  status[coverage < threshold - 1e-12 | coverage < 1e-12] <- "scoring"
  if (clock$rules$coverage == "background") {
    observed <- 1 - (lacking - sum(absent)) / nrow(gaps)
    too_few <- \(present) sum(present) / length(present) < threshold
    status[observed < threshold] <- "background"
    if (too_few(!absent)) status[] <- "background_in_data"
    if (too_few(!absent[scoring])) status[] <- "scoring_in_data"
  }
  list(coverage = coverage, weight = weight, background = 1 - lacking / nrow(gaps), status = status)
}

# The user's fill values, where the clock has none or only another blood median.
supplied_values <- function(clock, probes, supplied) {
  own <- by_probe(clock$fill, probes)
  given <- by_probe(supplied, probes)
  if (clock$rules$aggregate == "mean" || normalises(clock)) return(given * NA)
  ifelse(is.na(own) | (isTRUE(clock$blood_fill) & abs(given - own) > 1e-6), given, NA_real_)
}

# For each way to impute: every probe's fill value, its source, and whether it replaces all betas.
# `x` holds the samples that enter cohort means.
fill_values <- function(clock, x, probes, given, absent, missing, sparse) {
  is_mean <- clock$rules$aggregate == "mean"
  own <- by_probe(clock$fill, probes)
  from_given <- !is.na(given)
  own[from_given] <- given[from_given]
  from_background <- normalises(clock) & (absent | is.na(own))
  per_sample <- data.frame(
    fill = ifelse(from_background, by_probe(clock$background, probes), own),
    fill_source = if (is_mean) "left out" else "clock reference",
    replaced = FALSE
  )
  per_sample$fill_source[from_given] <- "supplied"
  per_sample$fill_source[from_background] <- "background mean"

  common <- !absent & missing > 0 & !sparse
  cohort <- per_sample
  cohort$fill[common] <- exact_means(x[common, , drop = FALSE])
  cohort$fill_source[common] <- "cohort mean"
  cohort$fill[sparse] <- own[sparse]
  cohort$replaced <- sparse & normalises(clock)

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
    if (normalises(clock)) to_quantiles(betas[rows], betas, target) else betas[rows]
  }
  matrix(vapply(columns, one, numeric(length(rows))), length(rows))
}

describe_clock <- function(clock, threshold, score, status, coverage) {
  percent <- round(100 * coverage, 1)
  rating <- if (isTRUE(percent > 90)) "Good" else if (isTRUE(percent > 75)) "Moderate" else "Poor"
  commonest <- STATUSES[[which.max(table(factor(status, names(STATUSES))))]]
  about <- clock$about
  data.frame(
    clock = clock$name, rules = clock$rules$name, probes = length(clock$weights$probe),
    background_probes = length(clock$background$probe), threshold = threshold,
    scored = sum(!is.na(score)), coverage = coverage,
    rating = if (clock$rules$coverage == "importance") rating else NA_character_,
    checksum = clock$checksum, reason = if (all(is.na(score))) commonest else NA_character_,
    tissue = or(about$tissue, NA_character_), unit = or(about$unit, NA_character_),
    lowest = or(about$lowest, NA_real_), highest = or(about$highest, NA_real_),
    citation = or(about$citation, NA_character_)
  )
}
