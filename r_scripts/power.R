# The size, power or least detectable effect of a two-arm trial.
source("people.R", local = TRUE)
source("lme4_searches.R", local = TRUE)

# From the variances between people and between assays, in squared baseline SDs.
spread_of_variances <- function(between, error, plan) {
  variance <- between + error / plan$replicates
  r <- plan$stability * between / variance
  left <- switch(plan$analysis, ancova = 1 - r^2, change = 2 * (1 - r), final = 1)
  if (left == 0) refuse("With a reliability and a stability of 1 nothing varies, so any trial would do.")
  data.frame(baseline_sd = NA_real_, reliability = between / (between + error), correlation = r,
             residual_sd = sqrt(variance * left), covariates = as.numeric(plan$analysis == "ancova"),
             pilot_people = NA_real_, pilot_df = NA_real_)
}

spread_of_replicates <- function(table, score, terms, plan) {
  rows <- complete_rows(table, terms, c(score, plan$id), paste0("'", score, "'"))
  refuse_constant(rows[[score]], score)
  covariates <- ncol(build_design(terms, rows, plan$reference)) - 1
  sample <- factor(rows[[plan$id]])
  too_few <- \() refuse("The pilot needs several samples with replicates of '", score, "' that differ, ",
                        "and more samples than covariates.")
  if (nlevels(sample) < 2) too_few()
  data <- with_columns(model_data(terms, rows, plan$reference), .y = c(scale(rows[[score]])), .sample = sample)
  formula_with <- \(...) model_formula(terms, rows, plan$reference, quote(.y), c(...))
  samples <- anova(lm(formula_with(), data), lm(formula_with(quote(.sample)), data))[2, ]
  df <- min(samples$Df, samples$Res.Df)
  if (df < 1 || sqrt(samples$RSS / nrow(rows)) < 1e-7) too_few()
  fit <- lme4::lmer(formula_with(quote((1 | .sample))), data, control = control_with(lowest_minimum))
  found <- spread_of_variances(lme4::VarCorr(fit)$.sample[1], sigma(fit)^2, plan)
  found[c("baseline_sd", "covariates", "pilot_people", "pilot_df")] <-
    list(sd(rows[[score]]), found$covariates + covariates, nlevels(sample), df)
  found
}

spread_of_visits <- function(table, score, terms, plan) {
  first <- complete_rows(table[table[[plan$visit]] %in% plan$baseline, ], terms, c(score, plan$id, plan$arm),
                         paste0("the baseline of '", score, "'"))
  later <- table[table[[plan$visit]] %in% plan$follow_up, ]
  after <- later[[score]][match(first[[plan$id]], later[[plan$id]])]
  rows <- first[!is.na(after), ]
  if (nrow(rows) < 3) refuse("Fewer than three people have '", score, "' at both visits.")
  if (anyNA(after)) {
    note("dropped", "Of ", nrow(first), " people with a baseline of '", score, "', ",
         counted(sum(is.na(after)), "lacks/lack"),
         " the follow-up. The designs allow only for the loss that ", opt("dropout"), " states.")
  }
  refuse_constant(rows[[score]], score)
  build_design(terms, rows, plan$reference)  # for its notes and refusals
  arm <- factor(if (length(plan$arm)) rows[[plan$arm]] else 1)
  data <- with_columns(model_data(terms, rows, plan$reference), .before = rows[[score]],
                       .after = after[!is.na(after)], .arm = if (nlevels(arm) > 1) arm)
  regress <- \(response, ...) {
    lm(model_formula(terms, rows, plan$reference, response, c(if (nlevels(arm) > 1) quote(.arm), ...)), data)
  }
  fit <- switch(plan$analysis, ancova = regress(quote(.after), quote(.before)),
                change = regress(quote(.after - .before)), final = regress(quote(.after)))
  if (df.residual(fit) < 1 || sd(residuals(fit)) < 1e-7 * sd(data$.before)) {
    refuse("The model fits '", score, "' exactly, which leaves no error to estimate.")
  }
  data.frame(baseline_sd = sd(data$.before), reliability = NA_real_,
             correlation = cor(residuals(regress(quote(.before))), residuals(regress(quote(.after)))),
             residual_sd = sigma(fit) / sd(data$.before), covariates = fit$rank - nlevels(arm),
             pilot_people = nrow(rows), pilot_df = df.residual(fit))
}

# One design, from the numbers randomised; NULL if too few are left to analyse. The df are
# Satterthwaite's for CR2 errors, and each covariate costs one, and a little precision.
design_of <- function(arms, effect, spread, plan) {
  n <- arms * (1 - plan$dropout)
  k <- spread$covariates
  if (min(n) < 2 - 1e-9 || sum(n) < k + 3 - 1e-9) return(NULL)
  std_error <- spread$residual_sd * sqrt(sum(1 / n) * (sum(n) - 1) / (sum(n) - 1 - k))
  df <- sum(1 / n)^2 / sum(1 / (n^2 * (n - 1))) * (sum(n) - 2 - k) / (sum(n) - 2)
  power <- 1 - pf(qt(plan$alpha / 2, df)^2, 1, df, ncp = (effect / std_error)^2)
  list(people = sum(arms), control = arms[1], treated = arms[2], effect = effect,
       difference = effect * spread$baseline_sd, power = power, std_error = std_error, df = df)
}

design_for_people <- function(people, effect, power, spread, plan) {
  control <- floor(people / (1 + plan$allocation) + 1e-9)
  design <- \(effect) design_of(c(control, people - control), effect, spread, plan)
  error <- design(1)$std_error
  if (is.null(error)) {
    refuse("A trial of ", counted(people, "person/people"), " leaves too few to analyse. Raise ", opt("people"), ".",
           option = "people")
  }
  if (!is.na(effect)) return(design(effect))
  design(uniroot(\(effect) design(effect)$power - power, c(0, 4 * error), extendInt = "upX", tol = 1e-12 * error)$root)
}

design_for_effect <- function(effect, power, spread, plan) {
  if (abs(effect) < 1e-4 * spread$residual_sd) refuse("So small an effect would take billions of people. Check its unit.")
  design <- \(control) design_of(c(control, ceiling(plan$allocation * control - 1e-9)), effect, spread, plan)
  surplus <- \(control) max(design(control)$power, 0) - power
  control <- floor(uniroot(surplus, c(1, 100), extendInt = "upX", tol = 0.01)$root) - 1
  while (surplus(control) < 0) control <- control + 1
  design(control)
}

pb_power <- function(table = NULL, scores = NULL, effect = NULL, difference = NULL, people = NULL, power = NULL,
                     reliability = NULL, stability = NULL, sd = NULL, replicates = 1, allocation = 1,
                     dropout = 0, alpha = 0.05, analysis = "ancova", id = NULL, visit = NULL, baseline = NULL,
                     follow_up = NULL, arm = NULL, age = NULL, adjust = NULL, reference = NULL,
                     as_published = FALSE) {
  plan <- as.list(environment())
  if (!length(power)) power <- 0.8
  found <- each_score(if (length(scores)) scores else "score", function(score) {
    if (is.null(table)) {
      spread <- spread_of_variances(reliability, 1 - reliability, plan)
      if (length(sd)) spread$baseline_sd <- sd
    } else {
      from_pilot <- if (length(visit)) spread_of_visits else spread_of_replicates
      spread <- from_pilot(table, score, model_terms(table, age, adjust), plan)
    }
    effects <- c(effect, difference / spread$baseline_sd)
    designs <- if (!length(people)) {
      with(expand.grid(power = power, effect = effects), Map(design_for_effect, effect, power, list(spread), list(plan)))
    } else {
      grid <- expand.grid(power = power, people = as.numeric(people), effect = if (length(effects)) effects else NA)
      Map(design_for_people, grid$people, grid$effect, grid$power, list(spread), list(plan))
    }
    list(designs = stack_rows(lapply(designs, as.data.frame)), scores = spread)
  })
  if (!is.null(table)) {
    df <- min(found$tables$scores$pilot_df)
    factors <- sprintf("%.2f", df / qchisq(c(0.975, 0.025), df))
    note("caution", "The pilot leaves ", counted(df, "degree(s)"), " of freedom, so a trial may need from ",
         factors[1], " to ", factors[2], " times as many people as it suggests (95% interval).")
  }
  if (min(found$tables$designs[c("control", "treated")]) * (1 - dropout) < 10) {
    note("caution", "With fewer than 10 people analysed in an arm, the power is approximate.")
  }
  found
}
