# The intraclass correlation of replicates, by rptR.
source("people.R", local = TRUE)
source("lme4_searches.R", local = TRUE)

# rptR takes any term with a space in it, such as ns(age, 3), for a random one, so it gets the
# fit's columns.
icc_by_rptr <- function(fit, boot) {
  x <- unname(lme4::getME(fit, "X")[, -1, drop = FALSE])
  data <- data.frame(y = lme4::getME(fit, "y"), id = lme4::getME(fit, "flist")[[1]], x)
  found <- rpt_with("lowest_minimum", reformulate(c(names(data)[-(1:2)], "(1 | id)"), "y"), "id", data, nboot = boot)
  list(icc = found$R$id, ratio = found$LRT$LRT_table$LR_D, draws = if (boot) found$R_boot$id else NA_real_)
}

# The same without rptR.
icc_by_lme4 <- function(fit, model, boot) {
  control <- control_with("lowest_minimum")
  icc <- \(fit) unname(1 - 1 / (1 + lme4::getME(fit, "theta")^2))
  refitted <- \(y) icc(lme4::refit(fit, y, control = control))
  by_ml <- lme4::lmer(model$mixed, model$data, REML = FALSE, control = control)
  list(icc = icc(fit), ratio = 2 * c(logLik(by_ml) - logLik(lm(model$fixed, model$data))),
       draws = if (boot) vapply(simulate(fit, boot), refitted, 0) else NA_real_)
}

check_freedom <- function(samples, score) {
  df <- c(samples[2, "Df"], samples[2, "Res.Df"])
  left <- paste0("For '", score, "', the covariates leave ", counted(df[1], "degree(s)"), " of freedom between ",
                 "samples and ", df[2], " between replicates")
  if (min(df) < 1) refuse(left, ", so there is no ICC. Give ", opt("adjust"), " fewer terms or levels.")
  if (min(df) < 10) note("caution", left, ", so the ICC is less certain than its interval suggests.")
}

# .y is residualised, which changes nothing in a model that has the same covariates.
replicate_model <- function(table, score, id, terms, reference, adjusted) {
  rows <- complete_rows(table, terms, c(score, id), paste0("'", score, "'"))
  y <- as.double(rows[[score]])
  refuse_constant(y, score)
  x <- build_design(terms, rows, reference)
  data <- model_data(terms, rows, reference)
  formula_of <- \(response, ...) model_formula(terms, rows, reference, as.name(response), c(...))
  if (length(terms$columns)) {
    y <- unname(residuals(lm(formula_of(score), data)))
    if (sd(y) < 1e-7 * sd(rows[[score]])) {
      refuse("Nothing is left of '", score, "' once the covariates are taken out.")
    }
  }
  person <- as_factor(rows[[id]])
  if (nlevels(person) < 2 || !anyDuplicated(person)) {
    refuse("The ICC of '", score, "' needs two or more values of '", id, "', and replicates. ",
           "Give ", opt("id"), " the column that is the same for replicates of one sample.")
  }
  data <- with_columns(data, .y = y, .sample = person)
  samples <- if (adjusted || nlevels(person) < 30) {
    anova(lm(formula_of(".y"), data), lm(formula_of(".y", quote(.sample)), data))
  }
  if (adjusted) check_freedom(samples, score)
  error <- if (adjusted) sqrt(samples[2, "RSS"] / length(y)) else sd(y - ave(y, person))
  if (error < 1e-7 * sd(y)) {
    refuse("The replicates of '", score, "' are identical, so there is no error to estimate. ",
           "Check that rows were not copied, as by a join.")
  }
  fixed <- mixed <- if (adjusted) formula_of(".y") else .y ~ 1
  if (adjusted && needs_orthogonal_columns(x)) {
    data <- with_columns(data, .x = (x %*% orthogonaliser(x))[, -1])
    fixed <- mixed <- .y ~ .x
  }
  mixed[[3]] <- call("+", fixed[[3]], quote((1 | .sample)))
  list(data = data, samples = samples, fixed = fixed, mixed = mixed)
}

# rptR's test of an ICC of zero. With few samples, or with covariates, the likelihood ratio is far
# from its chi-square.
icc_p_value <- function(samples, ratio, as_published) {
  if (!is.null(samples) && !as_published) {
    note("info", "With ", opt("adjust"), ", or fewer than 30 samples, p is the exact F test's, and not rptR's.")
    return(as.double(samples[2, "Pr(>F)"]))
  }
  boundary_p_value(ratio)
}

pb_reliability <- function(table, scores, id, adjust = NULL, age = NULL, reference = NULL,
                           boot = 1000, seed = 1, use_rptr = TRUE, as_published = FALSE) {
  offer_optimizer("lowest_minimum")
  on.exit(detach("pacebridge"))
  terms <- model_terms(table, age, adjust)
  adjusted <- length(adjust) && !as_published
  agreement <- function(score) {
    model <- replicate_model(table, score, id, terms, reference, adjusted)
    data <- model$data
    if (length(adjust) && as_published) {
      note("caution", "Residualising on a covariate of many levels, such as chip, lowers the ICC. Without ",
           opt("as_published"), ", the covariates are fitted in the mixed model.")
    }
    fit <- lme4::lmer(model$mixed, data, control = control_with("lowest_minimum"))
    set.seed(seed)
    found <- if (use_rptr) icc_by_rptr(fit, boot) else icc_by_lme4(fit, model, boot)
    interval <- quantile(found$draws, c(0.025, 0.975), na.rm = TRUE, names = FALSE)
    fixed <- if (adjusted) unname(predict(fit, re.form = NA)) else 0
    list(
      estimates = data.frame(
        icc = found$icc, conf_low = interval[1], conf_high = interval[2],
        std_error = sd(found$draws), likelihood_ratio = found$ratio,
        p_value = icc_p_value(model$samples, found$ratio, as_published),
        within_sd = sigma(fit),
        total_sd = sqrt(sum(as.data.frame(lme4::VarCorr(fit))$vcov)),
        n = nrow(data), people = nlevels(data$.sample)
      ),
      replicates = data.frame(person = as.integer(data$.sample), value = data$.y - fixed)
    )
  }
  each_score(scores, agreement)
}
