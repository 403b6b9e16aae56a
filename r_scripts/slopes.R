# Each person's slope of change, shared across biomarkers: per five years, at baseline.
source("common.R", local = TRUE)

# evaluate_at skips the optimisation. It holds the variances of the full model, then of each refit.
# With challenge, the model is also fitted freely, and the higher likelihood wins.
pb_slopes <- function(panel, id = "id", biomarker = "biomarker", years = "years", value = "value",
                      model = "quadratic", common_variance = FALSE, leave_one_out = FALSE,
                      evaluate_at = NULL, challenge = FALSE, as_published = FALSE) {
  rows <- na.omit(setNames(panel[c(id, biomarker, years, value)], c("id", "biomarker", "years", "value")))
  if (nrow(rows) < nrow(panel)) {
    note("dropped", counted(nrow(panel) - nrow(rows), "row(s) was/were", of = nrow(panel)),
         " dropped for a missing value.")
  }
  as_met <- function(x) factor(as.character(x), unique(as.character(x)))
  rows <- transform(rows, id = as_factor(as.character(id)), biomarker = as_met(biomarker), t = years / 5)
  times <- table(unique(rows[c("id", "biomarker", "years")])[c("id", "biomarker")])
  refuse_thin_design(rows, times, model, leave_one_out)
  refuse_uninformative(rows, times)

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
  errors <- slope_errors(rows, curve, fit, common_variance)
  if (sd(fit$slopes) < 1e-3 * median(errors$corrected)) {
    note("caution", "The biomarkers share no differences in slope, so everyone gets the cohort's.")
  } else if ((widening <- median(errors$corrected / errors$plug_in) - 1) > 0.1) {
    note("info", sprintf("Allowing for the uncertain variances widens the slopes' errors by %.0f%%. ", 100 * widening),
         if (as_published) "These errors do not." else paste0(opt("as_published"), " does not."))
  }
  tables <- list(
    participants = data.frame(
      id = levels(rows$id), slope = fit$slopes,
      std_error = if (as_published) errors$plug_in else errors$corrected,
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
  if (min(smallest(fit$participant), smallest(fit$biomarker), fit$residual) < 1e-4 * mean(fit$residual)) {
    note("singular", "A covariance matrix is nearly singular.")
    warning("R's optimisers can stop short of a nearly singular optimum, far enough to change the ",
            "slopes: compare log_likelihood with the native engine's.")
  }
  fit
}

evaluate_lme <- function(rows, curve, at) {
  terms <- colnames(model.matrix(curve, rows))
  # nlme holds variances relative to sigma^2, and needs them positive definite.
  relative <- function(G) {
    G <- matrix(G / max(at$residual), length(terms), dimnames = list(terms, terms))
    nlme::pdLogChol(G + diag(1e-12 * (1 + diag(G))), curve)
  }
  rows$variance <- pmax(at$residual / max(at$residual), 1e-12)[rows$biomarker]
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

# Neither package gives the error of a predicted slope, so it comes from each person's covariance V.
# P is its variance if the variances are known. Allowing for their estimation by the delta method,
# v = P + 2 Var(slope) (Prasad and Rao), and a t on Satterthwaite's df has about v + Var(P) / v.
slope_errors <- function(rows, curve, fit, common_variance) {
  design <- model.matrix(curve, rows)
  G <- fit$participant
  C <- fit$covariance
  entries <- which(lower.tri(G, diag = TRUE))
  units <- lapply(entries, \(entry) pmax(E <- replace(0 * G, entry, 1), t(E)))
  sharing <- if (common_variance) matrix(1, nlevels(rows$biomarker)) else diag(nlevels(rows$biomarker))
  residuals <- rows$value - c(design %*% fit$fixed)
  biomarkers <- as.integer(rows$biomarker)

  people <- lapply(split(seq_len(nrow(rows)), rows$id), function(own) {
    Z <- design[own, , drop = FALSE]
    k <- biomarkers[own]
    same <- outer(k, k, "==")
    precision <- chol2inv(chol(Z %*% G %*% t(Z) + Z %*% fit$biomarker %*% t(Z) * same +
                                 diag(fit$residual[k], length(k))))
    # The derivative of V by each variance parameter, times x: a column for each.
    dV <- function(x) {
      in_all <- crossprod(Z, x)
      in_cell <- same %*% (Z * x)
      do.call(cbind, c(lapply(units, \(E) Z %*% E %*% in_all), lapply(units, \(E) rowSums(Z %*% E * in_cell)),
                       list(sharing[k, , drop = FALSE] * x)))
    }
    weights <- c(precision %*% Z %*% G[, 2])
    unlearnt <- diag(ncol(Z))[, 2] - c(crossprod(Z, weights))
    scaled <- c(precision %*% residuals[own])
    working <- dV(scaled)
    of_G <- seq_along(units)
    d_slope <- -c(weights %*% working)
    d_slope[of_G] <- d_slope[of_G] + vapply(units, \(E) sum(E[2, ] * crossprod(Z, scaled)), 0)
    d_P <- replace(c(weights %*% dV(weights)), of_G, vapply(units, \(E) unlearnt %*% E %*% unlearnt, 0))
    list(P = sum(unlearnt * (G[, 2] + C %*% unlearnt)), unlearnt = unlearnt, d_slope = d_slope, d_P = d_P,
         WW = crossprod(working, precision %*% working), XW = crossprod(Z, precision %*% working))
  })
  each <- \(part) sapply(people, `[[`, part, USE.NAMES = FALSE)
  total <- \(part) Reduce(`+`, lapply(people, `[[`, part))
  d_fixed <- -C %*% total("XW")
  information <- (total("WW") + crossprod(total("XW"), d_fixed)) / 2  # REML's average information
  unit <- sqrt(diag(information))
  axes <- eigen(information / outer(unit, unit), symmetric = TRUE)
  known <- axes$values > 1e-10 * axes$values[1]
  variance <- \(gradients) colSums(crossprod(axes$vectors[, known], gradients / unit)^2 / axes$values[known])
  v <- each("P") + 2 * variance(each("d_slope") + crossprod(d_fixed, each("unlearnt")))
  list(plug_in = sqrt(each("P")), corrected = sqrt(v + variance(each("d_P")) / v))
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

refuse_uninformative <- function(rows, times) {
  once <- colnames(times)[colSums(times >= 2) == 0]
  if (length(once)) {
    refuse("Nobody has ", toString(sQuote(once, FALSE)), " at two times, which a slope needs. Leave it out.")
  }
  wide <- tapply(rows$value, list(paste(as.integer(rows$id), rows$years), rows$biomarker), mean)
  together <- crossprod(!is.na(wide))
  alike <- abs(suppressWarnings(cor(wide, use = "pairwise.complete.obs"))) > 0.999
  overlap <- together >= 10 & together > outer(diag(together), diag(together), pmin) / 2
  if (nrow(copies <- which(alike & overlap & upper.tri(alike), arr.ind = TRUE))) {
    refuse("Biomarkers ", paste(sQuote(colnames(wide)[copies[1, ]], FALSE), collapse = " and "),
           " are copies of each other, so their noise would pass for shared change. Leave one out.")
  }
}

refuse_thin_design <- function(rows, times, model, leave_one_out) {
  if (ncol(times) < 2 + leave_one_out) {
    refuse("This model needs at least ", 2 + leave_one_out, " biomarkers, and there ", agreed(ncol(times), "is/are "),
           ncol(times), ".")
  }
  constant <- names(which(tapply(rows$value, rows$biomarker, \(x) all(x == x[1]))))
  if (length(constant)) refuse("Biomarker '", constant[1], "' has only one value. Leave it out.")
  needed <- if (model == "quadratic") 4 else 3
  followed <- sum(rowSums(times >= needed) > 0)
  if (followed < 10) {
    refuse("Too few visits: the ", model, " model needs at least 10 people with ", needed,
           " measurements of a biomarker, and there ", agreed(followed, "is/are "), followed, ". ",
           if (model == "quadratic") paste0("Use ", opt("model"), " linear.") else "Pace of Aging needs three visits.")
  }
}
