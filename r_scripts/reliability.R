# The intraclass correlation of replicates, by rptR.
source("people.R", local = TRUE)
source("lme4_searches.R", local = TRUE)

# The columns of `data` after y and id are its covariates.
formula_of <- function(data, random = "(1 | id)") reformulate(c(names(data)[-(1:2)], random), "y")

icc_by_rptr <- function(data, boot) {
  # rptR hands `control` to its null model, lm(), too, and prints a heading for its progress bar.
  muffle <- \(w) if (grepl("control", conditionMessage(w))) invokeRestart("muffleWarning")
  withCallingHandlers(
    capture.output(
      found <- rptR::rpt(formula_of(data), "id", data, "Gaussian", nboot = boot, npermut = 0,
                         control = control_with("lowest_minimum"))
    ),
    warning = muffle
  )
  list(fit = found$mod, icc = found$R$id, ratio = found$LRT$LRT_table$LR_D,
       draws = if (boot) found$R_boot$id else NA_real_)
}

# The same fit and draws without rptR.
icc_by_lme4 <- function(data, boot) {
  control <- control_with("lowest_minimum")
  icc <- \(fit) unname(1 - 1 / (1 + lme4::getME(fit, "theta")^2))
  fit <- lme4::lmer(formula_of(data), data, control = control)
  refitted <- \(y) icc(lme4::refit(fit, y, control = control))
  by_ml <- lme4::lmer(formula_of(data), data, REML = FALSE, control = control)
  null <- lm(formula_of(data, "1"), data)
  list(fit = fit, icc = icc(fit), ratio = 2 * c(logLik(by_ml) - logLik(null)),
       draws = if (boot) vapply(simulate(fit, boot), refitted, 0) else NA_real_)
}

check_freedom <- function(samples, score) {
  df <- c(samples[2, "Df"], samples[2, "Res.Df"])
  left <- paste0("For '", score, "', the covariates leave ", df[1], " degrees of freedom between ",
                 "samples and ", df[2], " between replicates")
  if (min(df) < 1) refuse(left, ", so there is no ICC. Give ", opt("adjust"), " fewer terms or levels.")
  if (min(df) < 10) note("caution", left, ", so the ICC is less certain than its interval suggests.")
}

# y is residualised, which changes nothing in a model that has the same covariates.
replicate_data <- function(table, score, id, terms, reference, adjusted) {
  rows <- complete_rows(table, terms, c(score, id), paste0("'", score, "'"))
  y <- as.double(rows[[score]])
  refuse_constant(y, score)
  x <- build_design(terms, rows, reference)
  if (length(terms$columns)) {
    y <- unname(lm.fit(x, y)$residuals)
    if (sd(y) < 1e-7 * sd(rows[[score]])) {
      refuse("Nothing is left of '", score, "' once the covariates are taken out.")
    }
  }
  person <- as_factor(rows[[id]])
  if (nlevels(person) < 2 || !anyDuplicated(person)) {
    refuse("The ICC of '", score, "' needs two or more values of '", id, "', and replicates. ",
           "Give ", opt("id"), " the column that is the same for replicates of one sample.")
  }
  samples <- if (adjusted || nlevels(person) < 30) anova(lm(y ~ 0 + x), lm(y ~ 0 + x + person))
  if (adjusted) check_freedom(samples, score)
  error <- if (adjusted) sqrt(samples[2, "RSS"] / length(y)) else sd(y - ave(y, person))
  if (error < 1e-7 * sd(y)) {
    refuse("The replicates of '", score, "' are identical, so there is no error to estimate. ",
           "Check that rows were not copied, as by a join.")
  }
  covariates <- (x %*% orthogonaliser(x))[, adjusted & seq_len(ncol(x)) > 1, drop = FALSE]
  structure(data.frame(y, id = person, covariates, row.names = NULL), samples = samples)
}

# rptR's test of an ICC of zero. With few samples, or with covariates, the likelihood ratio is far
# from its chi-square.
icc_p_value <- function(samples, ratio, as_published) {
  if (!is.null(samples) && !as_published) {
    note("info", "With ", opt("adjust"), ", or fewer than 30 samples, p is the exact F test's, and not rptR's.")
    return(as.double(samples[2, "Pr(>F)"]))
  }
  # At an ICC of zero, rounding alone would decide between rptR's p of 1 and of one half.
  if (ratio > 1e-8) pchisq(ratio, 1, lower.tail = FALSE) / 2 else 1
}

pb_reliability <- function(table, scores, id, adjust = NULL, age = NULL, reference = NULL,
                           boot = 1000, seed = 1, use_rptr = TRUE, as_published = FALSE) {
  # lme4::refit() takes an optimiser only by name, which it looks for on the search path.
  attach(list(lowest_minimum = lowest_minimum), name = "pacebridge", warn.conflicts = FALSE)
  on.exit(detach("pacebridge"))
  terms <- model_terms(table, age, adjust)
  adjusted <- length(adjust) && !as_published
  agreement <- function(score) {
    data <- replicate_data(table, score, id, terms, reference, adjusted)
    if (length(adjust) && as_published) {
      note("caution", "Residualising on a covariate of many levels, such as chip, lowers the ICC. Without ",
           opt("as_published"), ", the covariates are fitted in the mixed model.")
    }
    set.seed(seed)
    found <- if (use_rptr) icc_by_rptr(data, boot) else icc_by_lme4(data, boot)
    interval <- quantile(found$draws, c(0.025, 0.975), na.rm = TRUE, names = FALSE)
    fixed <- if (adjusted) unname(predict(found$fit, re.form = NA)) else 0
    list(
      estimates = data.frame(
        icc = found$icc, conf_low = interval[1], conf_high = interval[2],
        std_error = sd(found$draws), likelihood_ratio = found$ratio,
        p_value = icc_p_value(attr(data, "samples"), found$ratio, as_published),
        within_sd = sigma(found$fit),
        total_sd = sqrt(sum(as.data.frame(lme4::VarCorr(found$fit))$vcov)),
        n = nrow(data), people = nlevels(data$id)
      ),
      replicates = data.frame(person = as.integer(data$id), value = data$y - fixed)
    )
  }
  each_score(scores, agreement)
}
