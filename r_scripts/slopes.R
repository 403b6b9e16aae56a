# Each person's slope of change, shared across biomarkers: per five years, at baseline.
source("common.R", local = TRUE)

# evaluate_at skips the optimisation. It holds the variances of the full model, then of each refit.
# With challenge, the model is also fitted freely, and the higher likelihood wins.
pb_slopes <- function(panel, id = "id", biomarker = "biomarker", years = "years", value = "value",
                      model = "quadratic", common_variance = FALSE, leave_one_out = FALSE,
                      evaluate_at = NULL, challenge = FALSE, as_published = FALSE) {
  rows <- na.omit(setNames(panel[c(id, biomarker, years, value)], c("id", "biomarker", "years", "value")))
  if (nrow(rows) < nrow(panel)) {
    message(nrow(panel) - nrow(rows), " of ", nrow(panel), " rows were dropped for a gap.")
  }
  as_met <- function(x) factor(as.character(x), unique(as.character(x)))
  rows <- transform(rows, id = as_factor(as.character(id)), biomarker = as_met(biomarker), t = years / 5)
  times <- table(unique(rows[c("id", "biomarker", "years")])[c("id", "biomarker")])
  refuse_thin_design(rows, times, model, leave_one_out)

  curve <- if (model == "quadratic") ~ t + I(t^2) else ~t
  fit_model <- function(rows, number) {
    # Users' labels may hold "/", which nlme and lme4 would take for nesting.
    rows <- transform(droplevels(rows), id = factor(as.integer(id)), biomarker = factor(as.integer(biomarker)))
    optimise <- if (common_variance) fit_lmer else fit_lme
    if (is.null(evaluate_at)) return(optimise(rows, curve))
    given <- evaluate_lme(rows, curve, evaluate_at[[number]])
    own <- if (challenge) tryCatch(suppressWarnings(optimise(rows, curve)), error = \(e) NULL)
    if (isTRUE(own$log_likelihood > given$log_likelihood + 1e-6)) own else given
  }
  fit <- fit_model(rows, 1)
  tables <- list(
    participants = data.frame(
      id = levels(rows$id), slope = fit$slopes, std_error = slope_errors(rows, curve, fit),
      span = c(tapply(rows$years, rows$id, \(x) diff(range(x)))),
      repeated = rowSums(times >= 2), biomarkers = ncol(times), row.names = NULL
    ),
    fixed = data.frame(term = names(fit$fixed), estimate = fit$fixed,
                       std_error = sqrt(diag(fit$covariance)), row.names = NULL),
    variances = variance_table(fit, levels(rows$biomarker))
  )
  if (leave_one_out) {
    tables$leave_one_out <- stack_rows(lapply(seq_len(ncol(times)), function(k) {
      rest <- rows[as.integer(rows$biomarker) != k, ]
      kept <- levels(rows$id) %in% rest$id
      data.frame(omitted = levels(rows$biomarker)[k],
                 correlation = cor(fit$slopes[kept], fit_model(rest, 1 + k)$slopes), n = sum(kept))
    }))
  }
  list(tables = tables, summary = list(
    log_likelihood = fit$log_likelihood, rows = nrow(rows), participants = nlevels(rows$id)
  ))
}

fit_lme <- function(rows, curve) {
  # At its default tolerances nlminb can stop with slopes 2e-3 SD from the optimum.
  control <- nlme::lmeControl(msMaxIter = 10000, msMaxEval = 10000, rel.tol = 1e-12,
                              sing.tol = 1e-20, apVar = FALSE, returnObject = TRUE)
  warn_if_singular(lme_parts(nlme::lme(
    update(curve, value ~ .), rows, random = list(id = curve, biomarker = curve),
    weights = nlme::varIdent(form = ~ 1 | biomarker), control = control
  ), rows), model.matrix(curve, rows))
}

warn_if_singular <- function(fit, design) {
  root <- chol(crossprod(design) / nrow(design))
  smallest <- \(G) min(eigen(root %*% G %*% t(root), symmetric = TRUE)$values)
  if (min(smallest(fit$participant), smallest(fit$biomarker)) < 1e-4 * mean(fit$residual)) {
    warning("A covariance matrix is nearly singular. R's optimisers can stop short there, far ",
            "enough to change the slopes: compare log_likelihood with the native engine's.")
  }
  fit
}

evaluate_lme <- function(rows, curve, at) {
  terms <- colnames(model.matrix(curve, rows))
  # nlme holds variances relative to sigma^2, and needs them positive definite.
  relative <- function(G) {
    G <- matrix(G / at$residual[1], length(terms), dimnames = list(terms, terms))
    nlme::pdLogChol(G + diag(1e-12 * (1 + diag(G))), curve)
  }
  rows$variance <- (at$residual / at$residual[1])[rows$biomarker]
  control <- nlme::lmeControl(msMaxIter = 0, niterEM = 0, apVar = FALSE, returnObject = TRUE)
  fit <- suppressWarnings(nlme::lme(
    update(curve, value ~ .), rows,
    random = list(id = relative(at$participant), biomarker = relative(at$biomarker)),
    weights = nlme::varFixed(~variance), control = control
  ))
  lme_parts(fit, rows)
}

lme_parts <- function(fit, rows) {
  G <- lapply(nlme::pdMatrix(fit$modelStruct$reStruct), `*`, fit$sigma^2)
  list(
    fixed = nlme::fixef(fit), covariance = vcov(fit), log_likelihood = c(logLik(fit)),
    slopes = coef(fit, level = 1)[levels(rows$id), "t"], participant = G$id, biomarker = G$biomarker,
    residual = c(tapply(attr(fit$residuals, "std"), rows$biomarker, `[`, 1))^2
  )
}

fit_lmer <- function(rows, curve) {
  terms <- deparse(curve[[2]])
  formula <- reformulate(c(terms, sprintf("(%s | %s)", terms, c("id", "id:biomarker"))), "value")
  # lme4's default checks refuse this design, and its default optimiser stops short.
  control <- lme4::lmerControl(
    optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9, maxfun = 1e5),
    check.nobs.vs.nRE = "ignore", check.conv.singular = "ignore", calc.derivs = FALSE
  )
  fit <- lme4::lmer(formula, rows, control = control)
  G <- lme4::VarCorr(fit)
  warn_if_singular(list(
    fixed = lme4::fixef(fit), covariance = as.matrix(vcov(fit)), log_likelihood = c(logLik(fit)),
    slopes = coef(fit)$id[levels(rows$id), "t"], participant = G$id[, ],
    biomarker = G$`id:biomarker`[, ], residual = rep(sigma(fit)^2, nlevels(rows$biomarker))
  ), model.matrix(curve, rows))
}

# Neither package gives the error of a predicted slope, so it comes from each person's covariance.
slope_errors <- function(rows, curve, fit) {
  design <- model.matrix(curve, rows)
  G <- fit$participant
  vapply(split(seq_len(nrow(rows)), rows$id), function(own) {
    Z <- design[own, , drop = FALSE]
    k <- as.integer(rows$biomarker[own])
    V <- Z %*% G %*% t(Z) + Z %*% fit$biomarker %*% t(Z) * outer(k, k, "==") +
      diag(fit$residual[k], length(k))
    unlearnt <- diag(ncol(Z)) - G %*% crossprod(Z, solve(V, Z))
    sqrt((unlearnt %*% G + unlearnt %*% fit$covariance %*% t(unlearnt))[2, 2])
  }, 0)
}

variance_table <- function(fit, biomarkers) {
  level <- function(name) {
    G <- fit[[name]]
    lower <- lower.tri(G, diag = TRUE)
    terms <- names(fit$fixed)
    data.frame(level = name, term = terms[col(G)[lower]], other_term = terms[row(G)[lower]],
               covariance = G[lower])
  }
  residual <- data.frame(level = "residual", term = biomarkers, other_term = biomarkers,
                         covariance = unname(fit$residual))
  variances <- stack_rows(list(level("participant"), level("biomarker"), residual))
  transform(variances, sd = sqrt(ifelse(term == other_term, covariance, NA)))
}

refuse_thin_design <- function(rows, times, model, leave_one_out) {
  if (ncol(times) < 2 + leave_one_out) {
    refuse("This model needs at least ", 2 + leave_one_out, " biomarkers, and there are ", ncol(times), ".")
  }
  constant <- names(which(tapply(rows$value, rows$biomarker, \(x) all(x == x[1]))))
  if (length(constant)) refuse("Biomarker '", constant[1], "' has only one value. Leave it out.")
  needed <- if (model == "quadratic") 4 else 3
  followed <- sum(rowSums(times >= needed) > 0)
  if (followed < 10) {
    refuse("Too few visits: the ", model, " model needs at least 10 people with ", needed,
           " measurements of a biomarker, and there are ", followed, ". ",
           if (model == "quadratic") "Use --model linear." else "Pace of Aging needs three visits.")
  }
}
