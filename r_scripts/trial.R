# A randomised trial, by intention to treat: lme4's mixed model, with clubSandwich's CR2 errors.
source("people.R", local = TRUE)
source("lme4_searches.R", local = TRUE)

# As stated, else by the number in labels such as "12" or "month 12", else as the factor's.
follow_up_order <- function(visits, baseline, follow_ups) {
  if (length(follow_ups)) return(setdiff(as.character(follow_ups), baseline))
  labels <- setdiff(levels(as_factor(visits)), baseline)
  pattern <- "^(\\D*?)((?:^-)?[0-9]+(?:\\.[0-9]+)?)(\\D*)$"
  part <- \(which) sub(pattern, which, labels, perl = TRUE)
  numbered <- all(grepl(pattern, labels, perl = TRUE)) && length(unique(part("\\1#\\3"))) == 1
  if (numbered) labels[order(as.numeric(part("\\2")))] else labels
}

refuse_confounded <- function(score) {
  refuse("For '", score, "', the technical terms cannot be told from the treatment, as when each ",
         "chip holds one arm at one visit. Give ", opt("technical"), " fewer terms.")
}

centred <- function(x) sweep(x, 2, colMeans(x))

# The combinations of the technical columns that hardly change within a person: the canonical
# variates whose variance lies mostly between people.
lasting_columns <- function(technical, person, score) {
  basis <- qr.Q(qr(centred(technical), tol = 0))
  if (!ncol(basis)) return(basis)
  within <- eigen(crossprod(basis - apply(basis, 2, ave, as.character(person))), symmetric = TRUE)
  if (sum(within$values < 0.23) >= length(unique(person)) - 1) {
    refuse("For '", score, "', the technical terms cannot be told from the people, as when each ",
           "chip holds one person. Such a term cancels from every change: leave it out.")
  }
  basis %*% within$vectors[, within$values < 0.23, drop = FALSE]
}

# Estimating the technical effects moves the corrected scores of these rows. This is what is expected
# of their variance, as a share of the model's total variance.
variance_share <- function(fit, is_technical, rows) {
  x <- centred(lme4::getME(fit, "X")[rows, , drop = FALSE])
  technical <- x * rep(is_technical, each = nrow(x))
  covariance <- as.matrix(vcov(fit)) / sum(as.data.frame(lme4::VarCorr(fit))$vcov)
  1 + sum(technical %*% covariance * (technical - 2 * x)) / (nrow(x) - 1)
}

# The columns of visit * arm that `x` does not make aliased. The arms' differences at baseline come last, so that they are
# the ones dropped when aliased: randomisation makes them zero.
treatment_columns <- function(x, visit, arm, score, roles) {
  marks <- \(labels, chosen) outer(labels, unique(labels[chosen]), `==`) & chosen
  later <- visit != roles$baseline
  treated <- !arm %in% c(roles$control, NA)
  cell <- paste(as.integer(visit), match(arm, arm))
  parts <- list(x, marks(as.integer(visit), later), marks(cell, later & treated),
                marks(cell, !later & treated))
  x <- unname(do.call(cbind, parts))
  kept <- independent_columns(x)
  part <- rep(seq_along(parts), vapply(parts, ncol, 0))
  if (3 %in% part[!kept]) refuse_confounded(score)
  x[, kept & part > 1, drop = FALSE]
}

# The score less the technical effects in score ~ technical + visit * arm + (1 | person), with what the
# errors must allow for as an attribute. The authors omit visit * arm, and so take out part of the treatment.
corrected_rows <- function(table, score, roles, terms, reference, as_published) {
  rows <- complete_rows(table, terms, c(score, roles$id, roles$visit),
                        paste0("'", score, "'"))
  refuse_constant(rows[[score]], score)
  scored <- table[rownames(rows), ]
  if (!length(terms$columns)) return(scored)
  x <- build_design(terms, rows, reference)
  technical <- x[, -1, drop = FALSE]
  person <- rows[[roles$id]]
  treatment <- NULL
  if (as_published) {
    note("caution", "The technical correction omits visit and arm, as published, which shrinks the ",
         "treatment's effect where the terms have many levels.")
  } else {
    treatment <- treatment_columns(x, rows[[roles$visit]], scored[[roles$arm]], score, roles)
    lasting <- lasting_columns(technical, person, score)
  }
  data <- with_columns(model_data(terms, rows, reference), .treatment = treatment, .person = person)
  also <- c(if (length(treatment)) quote(.treatment), quote((1 | .person)))
  formula <- model_formula(terms, rows, reference, as.name(score), also)
  fit <- lme4::lmer(formula, data, control = control_with(lowest_minimum))
  is_technical <- !grepl("^([.]treatment|[(]Intercept[)]$)", names(lme4::fixef(fit)))
  scored[[score]] <- rows[[score]] - drop(technical %*% lme4::fixef(fit)[is_technical])
  if (as_published) return(scored)
  structure(scored, correction = list(technical = technical, lasting = lasting,
                                      share = \(rows) variance_share(fit, is_technical, rows)))
}

# The follow-ups of people who have a baseline, with their change in baseline SDs.
change_data <- function(scored, score, roles, terms, enrolled) {
  at_baseline <- scored[[roles$visit]] == roles$baseline
  first <- scored[at_baseline, ]
  later <- scored[!at_baseline & scored[[roles$id]] %in% first[[roles$id]], ]
  if (!nrow(later)) refuse("Nobody has '", score, "' both at baseline and at a follow-up.")
  at_first <- \(rows, column) first[[column]][match(rows[[roles$id]], first[[roles$id]])]
  if (length(roles$age)) later[[roles$age]] <- at_first(later, roles$age)
  rows <- complete_rows(later, terms, c(score, roles$id, roles$visit, roles$arm),
                        paste0("the follow-ups of '", score, "'"))
  baseline <- at_first(rows, score)
  each <- baseline[!duplicated(rows[[roles$id]])]
  if (enrolled > length(each)) {
    note("dropped", "Left out, for lack of a baseline or a follow-up of '", score, "': ",
         enrolled - length(each), " of ", enrolled, " people.")
  }
  if (is_constant(each)) {
    refuse("'", score, "' does not vary at baseline. Give scores, not their changes.")
  }
  arm <- as_labelled_factor(rows[[roles$arm]], roles$arm)
  if (!roles$control %in% levels(arm) || nlevels(arm) < 2) {
    refuse("'", score, "' needs follow-ups in the control arm and in another arm.")
  }
  data <- list(rows = rows, person = as_factor(rows[[roles$id]]), visit = droplevels(rows[[roles$visit]]),
               arm = relevel(arm, roles$control), baseline_sd = sd(each))
  if (!is.null(correction <- attr(scored, "correction"))) {
    now <- match(rownames(rows), rownames(scored))
    then <- which(at_baseline)[match(rows[[roles$id]], first[[roles$id]])]
    data$technical <- correction$technical[now, , drop = FALSE] - correction$technical[then, , drop = FALSE]
    data$lasting <- centred(correction$lasting[then, , drop = FALSE])
    data$baseline_sd <- sd(each) / sqrt(correction$share(unique(then)))
  }
  c(data, list(change = (rows[[score]] - baseline) / data$baseline_sd,
               z = (baseline - mean(each)) / data$baseline_sd))
}

# Each visit and arm, with its number of people.
trial_cells <- function(data, score) {
  cells <- as.data.frame(table(arm = data$arm, visit = data$visit), responseName = "n")
  if (any(few <- cells$n < 2)) {
    refuse("Fewer than two people of arm '", cells$arm[few][1], "' have '", score, "' at visit '",
           cells$visit[few][1], "'. Choose the other visits with ", opt("follow_ups"), ", or remove that arm.")
  }
  cells
}

# Each treated cell's row, less that of the control arm at its visit.
against_control <- function(x, data) {
  is_control <- seq_len(nrow(x)) %% nlevels(data$arm) == 1
  (x - x[rep(which(is_control), each = nlevels(data$arm)), , drop = FALSE])[!is_control, , drop = FALSE]
}

# The effects' contrasts, for a matrix that starts with the columns of visit * arm.
effects_in <- function(x, crossed, data) {
  against_control(cbind(crossed, matrix(0, nrow(crossed), ncol(x) - ncol(crossed))), data)
}

# Whether the technical terms hide the arms' difference at baseline.
hides_baseline <- function(named, crossed, data, score) {
  has_effects <- \(x) all(estimable(effects_in(x, crossed, data), x))
  if (has_effects(cbind(named, data$technical, data$lasting))) return(FALSE)
  if (!has_effects(cbind(named, data$technical))) refuse_confounded(score)
  note("caution", "For '", score, "', the technical terms cannot be told from the arms at baseline, as when ",
       "each chip holds one arm. So the changes are not adjusted for the baseline score.")
  TRUE
}

# change ~ visit * arm + baseline + covariates + technical columns, with the contrast for the marginal
# mean of each cell. R would put visit:arm last, and drop it if a covariate made it aliased, so
# visit * arm is one factor, whose contrasts are its columns. The technical columns are there so that
# the errors allow for their effects being estimated.
trial_model <- function(data, cells, score, roles, adjust, reference) {
  crossed <- model.matrix(if (nlevels(data$visit) > 1) ~ visit * arm else ~ arm, cells)
  visits <- paste0(roles$visit, levels(data$visit))[-1]
  arms <- paste0(roles$arm, levels(data$arm))[-1]
  colnames(crossed) <- c("(Intercept)", visits, arms, outer(visits, arms, paste, sep = ":"))
  cell <- factor((as.integer(data$visit) - 1) * nlevels(data$arm) + as.integer(data$arm))
  contrasts(cell) <- unname(crossed[, -1, drop = FALSE])
  rows <- with_columns(data$rows, .change = data$change, .cell = cell, .baseline = data$z,
                       .person = data$person, .k = as.integer(data$visit) - 1)
  terms <- model_terms(rows, c(".cell", ".baseline", roles$age), adjust)
  whole <- term_matrix(terms, rows, reference)
  named <- whole[, separable_terms(effects_in(whole, crossed, data), whole, attr(whole, "terms"),
                                   sQuote(score, FALSE), "the treatment", "each site holds one arm")]
  if (hides_baseline(named, crossed, data, score)) {
    terms <- model_terms(rows, c(".cell", roles$age), adjust)
    named <- named[, colnames(named) != ".baseline"]
    data$lasting <- NULL
  }
  x <- build_design(terms, rows, reference)
  unnamed <- cbind(matrix(0, nrow(x), 0), data$technical, data$lasting)
  at <- c(colMeans(named)[-seq_len(ncol(crossed))], numeric(ncol(unnamed)))
  known <- estimable(cbind(crossed, outer(rep(1, nrow(cells)), at)), cbind(named, unnamed))
  if (!all(known)) {
    note("caution", "For '", score, "', the covariates or technical terms cannot be told from the visits. The ",
         "differences between arms hold, but each arm's own mean change is unknown.")
  }
  both <- unname(cbind(x, unnamed))
  technical <- both[, independent_columns(both) & seq_len(ncol(both)) > ncol(x), drop = FALSE]
  random <- if (anyDuplicated(data$person)) c(quote((1 | .person)), quote((0 + .k | .person)))
  covariates <- colMeans(x)[-seq_len(ncol(crossed))]
  model <- list(
    formula = model_formula(terms, rows, reference, quote(.change), c(if (length(technical)) quote(.technical), random)),
    data = with_columns(model_data(terms, rows, reference), .technical = technical),
    terms = c(colnames(crossed), sub("^[.]baseline$", "baseline", names(covariates))),
    means = cbind(crossed, outer(rep(1, nrow(cells)), covariates)), x = cbind(x, technical),
    known = known
  )
  if (needs_orthogonal_columns(model$x)) {
    model$back <- orthogonaliser(model$x)
    model$data <- with_columns(model$data, .x = model$x %*% model$back)
    model$formula <- reformulate(c("0 + .x", vapply(random, deparse1, "")), ".change")
  }
  model
}

# lme4 searches over ratios to the residual SD, and gives up short of the optimum where that SD is
# zero. This has the same optimiser search over shares of the variance, which are bounded.
over_shares <- function(par, fn, lower, upper, control) {
  ratios <- \(share) sqrt(c(share[1], share[2] / (1 - share[2])) / (1 - share[1]))
  found <- lme4::nloptwrap(c(0.5, 0.3), \(share) fn(ratios(share)), c(0, 0), rep(1 - 1e-6, 2),
                           list(xtol_abs = 1e-8, xtol_rel = 0, ftol_abs = 0))
  modifyList(found, list(par = ratios(found$par)))
}

fit_change <- function(model, score) {
  data <- model$data
  fail <- function() {
    stop("the data do not determine the variances of the model of '", score, "'. ",
         "Look for copied scores, or use fewer covariates.")
  }
  plain <- lm.fit(model$x, data$.change)
  if (!plain$df.residual || sum(plain$residuals^2) <= 1e-24 * sum(data$.change^2)) fail()
  if (!anyDuplicated(data$.person)) {
    fit <- lm(model$formula, data)
    return(list(fit = fit, beta = na.omit(coef(fit)), variances = c(NA, NA, sigma(fit)^2)))
  }
  fit <- lme4::lmer(model$formula, data, control = control_with(over_shares))
  variances <- as.data.frame(lme4::VarCorr(fit))$vcov
  if (rcond(covariance_shares(unique(data$.k), variances)) < 1e-6) fail()
  list(fit = fit, beta = lme4::fixef(fit), variances = variances)
}

# The fitted covariance of the follow-ups k, as shares of the sum of the three variances.
covariance_shares <- function(k, variances) {
  shares <- replace(variances / sum(variances, na.rm = TRUE), is.na(variances), 0)
  shares[1] + shares[2] * outer(k, k) + diag(shares[3], length(k))
}

# clubSandwich's working model is the fitted covariance over the residual variance. Where that
# variance is near zero it is so large that rounding passes for an eigenvalue, if one person alone
# determines a coefficient. CR2 does not depend on the scale, so its adjustment is found near 1.
cr2_covariance <- function(model, data) {
  k <- split(as.integer(data$visit) - 1, data$person)
  working <- lapply(k, covariance_shares, model$variances)
  covariance <- clubSandwich::vcovCR(model$fit, data$person, "CR2", working, inverse_var = TRUE)
  residual_share <- model$variances[3] / sum(model$variances, na.rm = TRUE)
  structure(covariance, target = lapply(working, `/`, residual_share))
}

# `named` has a column for each coefficient but those of the technical columns.
test_contrasts <- function(model, data, named, back, use_cr2) {
  contrasts <- matrix(0, nrow(named), length(model$beta))
  contrasts[, which(!startsWith(names(model$beta), ".technical"))[seq_len(ncol(named))]] <- named
  if (!is.null(back)) contrasts <- contrasts %*% back
  robust <- if (use_cr2) {
    clubSandwich::linear_contrast(model$fit, cr2_covariance(model, data), contrasts)
  } else {
    list(SE = NA_real_, df = NA_real_)
  }
  data.frame(tidy(drop(contrasts %*% model$beta), robust$SE, robust$df), df = robust$df,
             model_std_error = contrast_errors(contrasts, vcov(model$fit, complete = FALSE)), row.names = NULL)
}

trial_tables <- function(data, score, roles, adjust, reference, use_cr2, as_published) {
  cells <- trial_cells(data, score)
  design <- trial_model(data, cells, score, roles, adjust, reference)
  model <- fit_change(design, score)

  treated <- cells$arm != roles$control
  contrasts <- list(effects = against_control(design$means, data),
                    means = design$means, coefficients = diag(length(design$terms)))
  found <- test_contrasts(model, data, do.call(rbind, contrasts), design$back, use_cr2)
  found <- split(found, rep(names(contrasts), vapply(contrasts, nrow, 0)))
  if (as_published) {
    normal <- data.frame(tidy(found$means$estimate, found$means$std_error), df = NA_real_)
    found$means[names(normal)] <- normal
  }
  found$means[!design$known, ] <- NA
  list(
    estimates = data.frame(cells[treated, c("visit", "arm")], found$effects,
                           n = nrow(data$rows), people = nlevels(data$person),
                           unit = "baseline SD", baseline_sd = data$baseline_sd),
    means = data.frame(cells[c("visit", "arm")], found$means, n = cells$n),
    coefficients = data.frame(term = design$terms, found$coefficients),
    variances = data.frame(intercept = model$variances[1], slope = model$variances[2],
                           residual = model$variances[3], baseline_sd = data$baseline_sd)
  )
}

pb_trial <- function(table, scores, id, visit, arm, baseline, control, follow_ups = NULL,
                     technical = NULL, adjust = NULL, age = NULL, reference = NULL,
                     use_cr2 = TRUE, as_published = FALSE) {
  roles <- list(id = id, visit = visit, arm = arm, age = age,
                baseline = as.character(baseline), control = as.character(control))
  levels <- c(baseline, follow_up_order(table[[visit]], baseline, follow_ups))
  listed <- table[[visit]] %in% c(levels, NA)
  if (!all(listed)) {
    note("dropped", "Left out, as being of other visits: ", sum(!listed), " of ", length(listed), " rows.")
  }
  assigned <- table[!is.na(table[[arm]]), ] # one row may state a person's arm
  table[[arm]] <- assigned[[arm]][match(table[[id]], assigned[[id]])]
  table <- table[listed, ]
  table[[visit]] <- factor(table[[visit]], levels, ordered = FALSE)
  terms <- model_terms(table, age, adjust)
  technical <- model_terms(table, NULL, technical)
  effects <- function(score) {
    scored <- corrected_rows(table, score, roles, technical, reference, as_published)
    data <- change_data(scored, score, roles, terms, length(unique(table[[id]])))
    trial_tables(data, score, roles, adjust, reference, use_cr2, as_published)
  }
  each_score(scores, effects)
}
