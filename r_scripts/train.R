# Trains a clock as FraminghamPACE was trained: cv.glmnet() chooses lambda, glmnet() fits many
# subsamples at that lambda, and their coefficients are averaged.
source("common.R", local = TRUE)
source("probes.R", local = TRUE)
source("covariates.R", local = TRUE)

# betas    probes by samples, with dimnames
# samples  a row for each sample, named in the first column
# check    for comparing large fits only: list(thresh, lambda, steps) runs glmnet at that threshold,
#          reports that many steps of the grid, and fits the bags at that lambda
pb_train <- function(betas, samples, outcome, covariates = NULL, reference = NULL, id = NULL,
                     group = NULL, sex = NULL, normalise = FALSE, alpha = 0.5, bags = 100,
                     bag_fraction = 0.9, folds = 10, seed = 123,
                     solver = if (as_published) "glmnet" else "exact", lambda_ = NULL,
                     lambda_min_ratio = NULL, patience = NULL,
                     min_observed = 0.8, check = NULL, as_published = FALSE) {
  terms <- model_terms(samples, NULL, covariates)
  needed <- c(outcome, group, if (as_published) sex)
  cohort <- complete_cohort(betas, samples, terms, needed, min_observed, normalise)
  samples <- cohort$samples
  together <- samples[group]
  together[["(person)"]] <- find_replicates(samples, outcome, id, group, folds, as_published)
  splits <- draw_splits(together, folds, seed, bags, bag_fraction)
  design <- covariate_matrix(terms, samples)
  references <- at_reference(terms, samples, design, reference)
  y <- as.double(samples[[outcome]])
  if (as_published && !is.null(sex)) {
    note("changed", "The outcome was shifted to a mean of 1 within each level of '", sex, "'.")
    y <- y - ave(y, samples[[sex]]) + 1
  } else if (!is.null(sex)) {
    note("info", "The outcome is used as it is. Only ", opt("as_published"), " shifts it within each sex.")
  }
  check_splits(cohort$x, design, y, splits)

  # glmnet's defaults stop short of the optimum, at a point that depends on the columns' order.
  x <- if (as_published) cbind(cohort$x, design) else cbind(design, cohort$x)
  is_probe <- rep(c(FALSE, TRUE), c(ncol(design), ncol(cohort$x)))
  if (as_published) is_probe <- rev(is_probe)
  if (alpha == 1) x <- silence_copies(x, is_probe)
  thresh <- if (solver == "glmnet") 1e-7 else if (is.null(check)) tight(cohort$x) else check$thresh
  run <- function(fitter, ...) {
    converged(fitter, thresh, ..., alpha = alpha, penalty.factor = as.numeric(is_probe))
  }

  cv <- cross_validate(run, x, y, is_probe, splits$fold, lambda_min_ratio, patience, check$steps,
                       as_published, choosing = is.null(lambda_))
  lambda <- if (is.null(lambda_)) choose_lambda(cv, outcome, as_published) else lambda_
  fits <- vapply(splits$bags, function(used) {
    at <- if (is.null(check)) lambda else check$lambda
    as.numeric(coef(run(glmnet::glmnet, x[used, ], y[used], lambda = at)))
  }, numeric(ncol(x) + 1))
  of_probes <- fits[c(FALSE, is_probe), , drop = FALSE]
  if (all(of_probes == 0)) {
    refuse("No probe is selected at lambda ", signif(lambda, 4), ". Check the outcome and the samples' ",
           "names, or give a ", opt("lambda"), " well below ", signif(cv$lambda[1], 4), ".")
  }

  average <- rowMeans(fits)
  slopes <- average[c(FALSE, !is_probe)]
  intercept <- average[1] + sum(slopes * references)
  probes <- describe_probes(cohort$x, cohort$means, of_probes)
  score <- intercept + as.numeric(cohort$x %*% probes$weight)
  held_out <- describe_bags(x, y, is_probe, splits$bags, fits)
  r_squared <- holdout_r_squared(x, y, is_probe, splits$bags, fits, held_out, as_published)
  list(
    tables = list(
      weights = data.frame(term = c("(Intercept)", colnames(design), probes$probe),
                           weight = c(average[1], slopes, probes$weight)),
      cv = cv,
      bags = held_out,
      probes = probes,
      covariates = data.frame(
        term = as.character(colnames(design)), weight = slopes, reference = references
      ),
      fitted = data.frame(sample = rownames(cohort$x), outcome = y, score = score)
    ),
    summary = list(
      lambda = lambda,
      intercept = intercept,
      n = nrow(x),
      probes = nrow(probes),
      selected = sum(probes$weight != 0),
      r_squared_score = squared_correlation(score, y),
      holdout_r_squared = r_squared[1],
      holdout_r_squared_score = r_squared[2],
      groups = splits$groups,
      normalised = normalise
    )
  )
}

# The data ----

# list(x, means, samples): samples by probes with none missing, the probes' observed means, and the
# samples' rows of the sheet.
complete_cohort <- function(betas, samples, terms, columns, min_observed, normalise) {
  probes <- unique(sub("_[TB][CON][0-9]{2,3}$", "", rownames(betas)))
  x <- t(select_probes(betas, probes)$betas)
  dimnames(x) <- list(colnames(betas), probes)
  if (ncol(x) < nrow(betas)) {
    note("changed", count(nrow(betas)), " rows were averaged into ", count(ncol(x)), " distinct probes.")
  }

  samples <- samples[na.omit(match(rownames(x), samples[[1]])), , drop = FALSE]
  complete <- rowSums(lacking(terms, samples, columns)) == 0
  left_out(complete, "samples", "lack of the outcome, a covariate or the group")
  samples <- samples[complete, , drop = FALSE]
  x <- x[as.character(samples[[1]]), , drop = FALSE]

  # Probes are judged first, on the samples that are not blank; then samples, on those probes.
  observed <- !is.na(x)
  good_probes <- colSums(observed) / max(sum(rowSums(observed) > 0), 1) >= min_observed
  good <- rowSums(observed[, good_probes, drop = FALSE]) / max(sum(good_probes), 1) >= min_observed
  good_probes <- good_probes & colSums(observed[good, , drop = FALSE]) > 0
  if (!any(good) || sum(good_probes) < 2) {
    refuse("Too little is left to train on: ", counted(nrow(x), "sample(s) has/have"), " the outcome and the ",
           "covariates, and ", counted(sum(good_probes), "probe(s) is/are"), " observed in ",
           round(100 * min_observed), "% of them. Check the sample sheet, or lower ", opt("min_observed"), ".")
  }
  left_out(good_probes, "probes", "too many missing betas")
  left_out(good, "samples", "too many missing betas")
  x <- x[good, good_probes, drop = FALSE]

  gaps <- is.na(x)
  if (any(gaps)) {
    note("changed", "Missing betas took their probes' means: ", count(sum(gaps)), " of ", count(length(x)),
         " betas.")
  }
  means <- if (normalise) exact_means(t(x)) else apply(x, 2, mean, na.rm = TRUE)
  for (j in which(colSums(gaps) > 0)) x[gaps[, j], j] <- means[j]
  if (normalise) {
    target <- sort(unname(means))
    x[] <- t(apply(unname(x), 1, \(betas) to_quantiles(betas, betas, target)))
  }
  list(x = remove_rounding(x), means = means, samples = samples[good, , drop = FALSE])
}

# Where most of a probe's values are its median but for rounding, they become the median.
# (0.05 + 0.07) / 2 is not 0.06 in binary, and glmnet would standardise that into a predictor.
remove_rounding <- function(x) {
  half <- nrow(x) %/% 2
  changed <- 0
  for (j in seq_len(ncol(x))) {
    middle <- sort(unname(x[, j]), partial = half + 1)[half + 1]
    alike <- abs(x[, j] - middle) <= 1e-6 * abs(middle)
    if (sum(alike) > half && any(x[alike, j] != middle)) {
      x[alike, j] <- middle
      changed <- changed + 1
    }
  }
  if (changed) {
    note("changed", "Probes that varied mostly by rounding, which was removed: ", count(changed), ".")
  }
  x
}

left_out <- function(kept, what, why) {
  if (!all(kept)) {
    note("dropped", "Left out for ", why, ": ", count(sum(!kept)), " of ", count(length(kept)), " ",
         what, ".")
  }
}

# A label for each person, if any has several samples and they are to stay together.
find_replicates <- function(samples, outcome, id, group, folds, as_published) {
  repeats <- \(labels) anyDuplicated(na.omit(labels)) > 0
  column <- if (is.null(id)) "id" else id
  people <- samples[[column]]
  sign <- paste0("Column '", column, "' repeats people")
  if (!repeats(people) && is.null(id) && is.null(group)) {
    # Replicates share their outcome. So do a category, a coarse scale and a floor, but widely.
    people <- match(samples[[outcome]], unique(samples[[outcome]]))
    counts <- tabulate(people)
    people[median(counts) > 6 | length(counts) < folds | counts[people] > max(3, length(people) / 10)] <- NA
    sign <- paste("Some samples have the same outcome, and no", opt("id"), "says if they are replicates")
  }
  if (!repeats(people) || identical(group, column)) return(NULL)
  if (as_published && is.null(id)) {
    note("caution", sign, ". As published, one person's samples are drawn apart, which flatters the ",
         "hold-out R\u00b2. ", opt("id"), " keeps them together.")
    return(NULL)
  }
  note("info", sign, ". Such samples share their folds and bags.")
  people
}

draw_splits <- function(together, folds, seed, bags, bag_fraction) {
  unit <- linked(together)
  units <- max(unit)
  if (units < folds) {
    grouped <- units < length(unit)
    refuse("There ", agreed(units, "is/are "), counted(units, if (grouped) "group(s)" else "sample(s)"),
           " to train on, fewer than the ", folds, " folds. Add samples, or lower ", opt("folds"), ".",
           if (grouped) paste0(" Check the columns of ", opt("group"), " and ", opt("id"), ", which is `id` by default."))
  }
  set.seed(seed)
  fold <- sample(rep(seq_len(folds), length.out = units))[unit]
  list(fold = fold, groups = units, bags = lapply(seq_len(bags), function(bag) {
    set.seed(bag)
    unit %in% sample(units, floor(bag_fraction * units))
  }))
}

# The lasso may split a weight between identical probes in any way, so the first takes all.
silence_copies <- function(x, is_probe) {
  probes <- which(is_probe & apply(x, 2, sd) > 0)
  copies <- probes[duplicated(lapply(probes, \(j) x[, j]))]
  if (length(copies)) {
    note("changed", "Copies of earlier probes, which take their weights: ", count(length(copies)), ".")
  }
  x[, copies] <- 0
  x
}

# The covariates ----

covariate_matrix <- function(terms, samples) {
  design <- term_matrix(terms, samples)
  aliased <- !independent_columns(design)
  if (any(aliased)) {
    refuse("The covariates are collinear: ", name_some(colnames(design)[aliased]),
           " is constant, or follows from the others. Leave it out.")
  }
  design[, -1, drop = FALSE]
}

# Each term's mean, had everyone the given values. A term may also be given its own value.
at_reference <- function(terms, samples, design, given) {
  number <- function(name) {
    value <- suppressWarnings(as.numeric(given[[name]]))
    if (is.finite(value)) return(value)
    refuse(opt("reference"), " needs a number for '", name, "', not '", given[[name]], "'.")
  }
  fixed <- samples
  for (name in intersect(names(given), terms$columns)) {
    fixed[[name]] <- if (is.numeric(samples[[name]])) number(name) else given[[name]]
    spellings <- c(deparse1(call("factor", as.name(name))), deparse1(call("as.factor", as.name(name))))
    levels <- levels(as_labelled_factor(samples[[name]], name))
    is_factor <- !is.numeric(samples[[name]]) || any(spellings %in% vapply(terms$variables, deparse1, ""))
    if (is_factor && !given[[name]] %in% levels) {
      refuse(opt("reference"), " gives '", name, "' the level '", given[[name]], "', but its levels are ",
             name_some(levels), ". For a mixture, name a term: ", tail(grep(name, colnames(design), fixed = TRUE, value = TRUE), 1), "=0.5.")
    }
  }
  references <- unname(colMeans(term_matrix(terms, samples, new = fixed))[-1])
  for (name in setdiff(names(given), terms$columns)) {
    if (!name %in% colnames(design)) {
      offered <- if (ncol(design)) name_some(union(terms$columns, colnames(design))) else "none"
      refuse(opt("reference"), " names '", name, "', but the covariates are ", offered, ".")
    }
    references[match(name, colnames(design))] <- number(name)
  }
  references
}

check_splits <- function(x, design, y, splits) {
  check <- function(used, what) {
    check_subset(design[used, , drop = FALSE], y[used], what)
    if (is.null(Find(\(j) sd(x[used, j]) > 0, seq_len(ncol(x))))) {
      refuse("Every probe is constant in ", what, ". Check the beta matrix.")
    }
  }
  check(TRUE, "the training data")
  for (k in seq_len(max(splits$fold))) check(splits$fold != k, paste("the data without fold", k))
  for (bag in seq_along(splits$bags)) check(splits$bags[[bag]], paste("bag", bag))
}

check_subset <- function(design, y, what) {
  if (length(y) < ncol(design) + 3) {
    refuse("There ", agreed(length(y), "is/are"), " only ", counted(length(y), "sample(s)"), " in ", what,
           ", which is too few. Add samples, use fewer covariates, or raise ", opt("bag_fraction"), ".")
  }
  if (all(y == y[1])) refuse("The outcome is constant in ", what, ". Choose a column that varies.")
  columns <- cbind(design, y)
  aliased <- !independent_columns(scale(columns, scale = FALSE)) & apply(columns, 2, sd) > 0
  if (any(head(aliased, -1))) {
    refuse("The covariates are collinear in ", what, ", at ",
           name_some(colnames(design)[head(aliased, -1)]), ". Merge rare levels.")
  }
  if (tail(aliased, 1)) {
    refuse("The covariates explain the outcome completely in ", what, ", which leaves the probes ",
           "nothing. Leave out the covariate that repeats it.")
  }
}

# The fits ----

# The threshold at which glmnet reaches the optimum, for a matrix on which it gets there in time.
tight <- function(x) {
  if (length(x) > 5e6) {
    refuse("glmnet would take hours to reach the optimum on ", count(length(x)), " betas. Use ",
           opt("solver"), " glmnet for its defaults, or the native engine, which --verify can check.")
  }
  1e-26
}

# Calls glmnet() or cv.glmnet(). Out of iterations, they would only warn and return too little.
converged <- function(fitter, thresh, ...) {
  maxit <- if (thresh < 1e-7) 1e8 else 1e5
  withCallingHandlers(
    if ("control" %in% names(formals(glmnet::glmnet))) {  # glmnet 5.0 and later
      fitter(..., control = list(thresh = thresh, maxit = maxit))
    } else {
      fitter(..., thresh = thresh, maxit = maxit)
    },
    warning = function(condition) {
      if (grepl("onvergence", conditionMessage(condition))) stop(conditionMessage(condition))
    }
  )
}

# Unless the user chose the grid, it grows at the same spacing until the least error is inside it.
cross_validate <- function(run, x, y, is_probe, fold, ratio, patience, steps, as_published,
                           choosing) {
  fixed <- as_published || !is.null(ratio) || !choosing
  if (is.null(ratio)) ratio <- if (nrow(x) < ncol(x)) 0.01 else 1e-4
  before <- glmnet::glmnet.control()
  on.exit(glmnet::glmnet.control(fdev = before$fdev, devmax = before$devmax, eps = before$eps))
  glmnet::glmnet.control(eps = 1e-12)  # the lowest lambda.min.ratio that glmnet obeys
  # Where a path ends depends on how far its fits have converged.
  if (!is.null(steps)) glmnet::glmnet.control(fdev = 0, devmax = 1)

  nlambda <- max(100, 50 * ceiling(steps / 50))
  repeat {
    depth <- ratio^((nlambda - 1) / 99)
    cv <- error_curve(run, x, y, is_probe, fold, nlambda, depth, patience, steps)
    # Some folds' grids end a few steps sooner, and the error is then flat, but not least.
    if (nrow(cv) < nlambda || which.min(cv$mse) <= nlambda - 5) return(cv)
    if (fixed || depth < 1e-8 || !is.null(steps)) break
    nlambda <- nlambda + 50
  }
  if (choosing) {
    note("caution", "The least cross-validation error is at the end of the grid, so a smaller lambda may ",
         "be better. A lower ", opt("lambda_min_ratio"), " extends the grid.")
  }
  cv
}

error_curve <- function(run, x, y, is_probe, fold, nlambda, depth, patience, steps) {
  fit <- run(glmnet::cv.glmnet, x, y, foldid = fold, nlambda = nlambda, lambda.min.ratio = depth,
             grouped = length(y) / max(fold) >= 3)
  # The first fit is at an infinite lambda, where ridge's weights are merely tiny.
  selected <- c(0, Matrix::colSums(fit$glmnet.fit$beta[is_probe, -1] != 0))
  cv <- data.frame(lambda = fit$lambda, mse = fit$cvm, mse_se = fit$cvsd,
                   selected = as.integer(selected), row.names = NULL)
  if (is.null(steps) && !is.null(patience)) {
    given_up <- \(end) end - which.min(cv$mse[1:end]) >= patience
    steps <- Position(given_up, seq_len(nrow(cv)), nomatch = NULL)
  }
  if (is.null(steps)) cv else head(cv, steps)
}

choose_lambda <- function(cv, outcome, as_published) {
  best <- which.min(cv$mse)
  if (best == 1 && !as_published) {  # the authors' bags may still weigh some
    refuse("No probe is selected: cross-validation finds that none helps to predict '", outcome,
           "'. Check the outcome and the samples' names, or give ", opt("lambda"), ".")
  }
  cv$lambda[best]
}

# The tables ----

describe_probes <- function(x, means, weights) {
  probes <- data.frame(probe = colnames(x), weight = rowMeans(weights), mean = means,
                       sd = apply(x, 2, sd), row.names = NULL)
  probes$importance <- proportions(abs(probes$weight) * probes$sd)
  probes$selection_frequency <- rowSums(weights != 0) / ncol(weights)
  probes
}

describe_bags <- function(x, y, is_probe, bags, fits) {
  stack_rows(lapply(seq_along(bags), function(bag) {
    held_out <- x[!bags[[bag]], , drop = FALSE]
    weights <- fits[-1, bag]
    explained <- \(weights) squared_correlation(as.numeric(held_out %*% weights), y[!bags[[bag]]])
    data.frame(bag = bag, n = sum(bags[[bag]]), selected = sum(weights[is_probe] != 0),
               r_squared = explained(weights), r_squared_score = explained(weights * is_probe))
  }))
}

# With the covariates, and for the score alone, whose level is arbitrary. Each sample's prediction is
# its mean over the bags that left it out. The authors average the bags' squared correlations.
holdout_r_squared <- function(x, y, is_probe, bags, fits, by_bag, as_published) {
  out_of_bag <- function(x) {
    rowMeans(replace(cbind(1, x) %*% fits, do.call(cbind, bags), NA), na.rm = TRUE)
  }
  errors <- y - out_of_bag(x)
  x[, !is_probe] <- rep(colMeans(x[, !is_probe, drop = FALSE]), each = nrow(x))
  score_errors <- y - out_of_bag(x)
  known <- !is.na(errors)
  pooled <- c(NA_real_, NA_real_)
  if (sum(known) >= 3 && sd(y[known]) > 0) {
    squares <- c(sum(errors[known]^2), sum(scale(score_errors[known], scale = FALSE)^2))
    pooled <- 1 - squares / sum((y[known] - mean(y[known]))^2)
  }
  averaged <- unname(colMeans(by_bag[c("r_squared", "r_squared_score")], na.rm = TRUE))

  if (isTRUE(pooled[2] <= 0)) {
    note("caution", "In held-out samples the score predicts no better than the outcome's mean does.")
  }
  if (isTRUE(abs(averaged[2] - pooled[2]) > 0.05)) {
    note("info", sprintf(paste(
      "The score's hold-out R\u00b2 is %.2f from the pooled predictions, and %.2f as published:",
      "the bags' mean squared correlation"
    ), pooled[2], averaged[2]), if (averaged[2] > pooled[2]) ", which small hold-outs inflate", ".")
  }
  if (as_published) averaged else pooled
}

squared_correlation <- function(prediction, y) {
  if (length(y) < 3 || sd(prediction) == 0 || sd(y) == 0) NA_real_ else cor(prediction, y)^2
}
