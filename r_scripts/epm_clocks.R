# The Epigenetic Pacemaker on each clock's own sites, beside that clock.
source("score.R", local = TRUE)
source("epm_model.R", local = TRUE)
source("epm_trends.R", local = TRUE)
source("epm_tests.R", local = TRUE)
source("epm_held_out.R", local = TRUE)
source("epm_verdict.R", local = TRUE)

# betas and samples are as for pb_epm(), and clock as for pb_score().
pb_epm_clocks <- function(betas, samples, clock, age, id = NULL, min_coverage = 0.5, seed = 1,
                          as_published = FALSE) {
  samples <- samples_of(betas, samples, age, id)
  scores <- pb_score(betas, clock)$tables$by_sample
  by_clock <- lapply(clock, function(one) {
    people <- data.frame(samples, score = scores[[one$name]])
    people <- people[complete.cases(people[c("age", "score")]), ]
    if (nrow(people) < 3 || var(people$age) == 0 || var(people$score) == 0) {
      refuse("The beta matrix has too few samples that ", one$name, " can score: the comparison ",
             "needs 3, of different ages. `pacebridge score` gives each one's status.")
    }
    own <- take_sites(betas, one$weights$probe)
    tables <- compare_clock(one, own, people, min_coverage, seed, as_published)
    lapply(tables, \(table) data.frame(clock = one$name, table))
  })
  names <- names(by_clock[[1]])
  list(tables = sapply(names, \(name) stack_rows(lapply(by_clock, `[[`, name)), simplify = FALSE))
}

compare_clock <- function(clock, betas, people, min_coverage, seed, as_published) {
  betas <- betas[, match(people$sample, colnames(betas)), drop = FALSE]
  if (!as_published) betas[, find_failed(betas)] <- NA
  usable <- find_usable(betas, people$age, min_coverage)
  people <- people[usable$samples, ]
  fit <- fit_pacemaker(betas[usable$sites, usable$samples], people$age)

  years <- people$score
  untransformed <- ifelse(years < 20, log(years + 1) - log(21), (years - 20) / 21)
  samples <- data.frame(
    people[c("sample", "age")], epigenetic_age = fit$e, score = years,
    untransformed = if (clock$transform == "horvath") untransformed else NA_real_
  )
  measures <- Filter(Negate(anyNA), samples[c("epigenetic_age", "score", "untransformed")])
  sites <- data.frame(
    probe = clock$weights$probe[usable$sites], rate = fit$rate, start = fit$start,
    weight = clock$weights$value[usable$sites]
  )

  test <- correlation_test(sites$rate, sites$weight)
  min_max <- function(x) (x - min(x)) / diff(range(x))
  about_identity <- function(y, x) 1 - sum((y - x)^2) / sum((y - mean(y))^2)
  comparison <- data.frame(
    measure = names(measures)[-1], n_samples = nrow(samples), n_sites = nrow(sites),
    r_squared = vapply(measures[-1], \(y) cor(y, fit$e)^2, 0),
    scaled_r_squared = vapply(measures[-1], \(y) about_identity(min_max(y), min_max(fit$e)), 0),
    weight_correlation = test$statistic, p_value = test$p_value
  )
  verdicts <- lapply(measures, \(e) if (as_published) fit_trends(people$age, e) else judge(people, e, seed))
  prefix <- paste0(clock$name, ": ")
  if (!as_published) note_verdict(verdicts$epigenetic_age, prefix)
  note_left_out(usable$sites, "sites", prefix)
  note_left_out(usable$samples, "samples", prefix)
  note_trends(verdicts$epigenetic_age$table, people$age, prefix)

  by_measure <- function(rows) {
    stack_rows(lapply(names(verdicts), \(measure) data.frame(measure, rows(verdicts[[measure]]))))
  }
  tables <- list(comparison = comparison, samples = samples, sites = sites, trends = by_measure(\(one) one$table))
  if (!as_published) tables$tests <- by_measure(\(one) rbind(one$signal, one$quadratic))
  tables
}
