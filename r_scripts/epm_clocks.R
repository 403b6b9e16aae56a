# The Epigenetic Pacemaker on each clock's own sites, beside that clock.
source("score.R", local = TRUE)
source("epm_model.R", local = TRUE)
source("epm_trends.R", local = TRUE)

# betas and samples are as for pb_epm(), and clock as for pb_score().
pb_epm_clocks <- function(betas, samples, clock, age, min_coverage = 0.5, as_published = FALSE) {
  ages <- ages_of(betas, samples, age)
  scores <- pb_score(betas, clock)$tables$by_sample
  by_clock <- lapply(clock, function(one) {
    people <- na.omit(data.frame(sample = colnames(betas), age = ages, score = scores[[one$name]]))
    if (nrow(people) < 3 || var(people$age) == 0 || var(people$score) == 0) {
      refuse("The beta matrix has too few samples that ", one$name, " can score: the comparison ",
             "needs 3, of different ages. `pacebridge score` gives each one's status.")
    }
    tables <- compare_clock(one, take_sites(betas, one$weights$probe), people, min_coverage)
    lapply(tables, \(table) data.frame(clock = one$name, table))
  })
  names <- names(by_clock[[1]])
  list(tables = sapply(names, \(name) stack_rows(lapply(by_clock, `[[`, name)), simplify = FALSE))
}

compare_clock <- function(clock, betas, people, min_coverage) {
  betas <- betas[, match(people$sample, colnames(betas)), drop = FALSE]
  usable <- find_usable(betas, people$age, min_coverage)
  note_left_out(usable$sites, "sites", paste0(clock$name, ": "))
  note_left_out(usable$samples, "samples", paste0(clock$name, ": "))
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

  test <- list(estimate = NA_real_, p.value = NA_real_)
  if (nrow(sites) > 2 && var(sites$weight) > 0) test <- cor.test(sites$rate, sites$weight)
  min_max <- function(x) (x - min(x)) / diff(range(x))
  about_identity <- function(y, x) 1 - sum((y - x)^2) / sum((y - mean(y))^2)
  comparison <- data.frame(
    measure = names(measures)[-1], n_samples = nrow(samples), n_sites = nrow(sites),
    r_squared = vapply(measures[-1], \(y) cor(y, fit$e)^2, 0),
    scaled_r_squared = vapply(measures[-1], \(y) about_identity(min_max(y), min_max(fit$e)), 0),
    weight_correlation = unname(test$estimate), p_value = test$p.value
  )
  trends <- lapply(names(measures), function(measure) {
    data.frame(measure = measure, fit_trends(samples$age, measures[[measure]])$table)
  })
  note_trends(trends[[1]], samples$age, paste0(clock$name, ": "))
  list(comparison = comparison, samples = samples, sites = sites, trends = stack_rows(trends))
}
