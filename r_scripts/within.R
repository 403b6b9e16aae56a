# Change over time within people, by plm's fixed-effects regression.
source("people.R", local = TRUE)

demeaned <- function(x, person) x - (rowsum(x, person) / tabulate(person))[person, , drop = FALSE]

# As `demeaned`, with zeros where only rounding is left.
changes_in <- function(x, person) {
  changes <- demeaned(x, person)
  changes[, sqrt(colSums(changes^2)) <= 1e-7 * sqrt(colSums(x^2))] <- 0
  changes
}

# The columns of a design that the people's intercepts do not make aliased.
within_columns <- function(design, person) {
  x <- design[, -1, drop = FALSE]
  kept <- independent_columns(changes_in(x, person))
  note_aliased(attr(design, "terms")[-1][!kept], "constant or aliased within people")
  x[, kept, drop = FALSE]
}

# plm() renames the columns of its data, such as `TNF-a`, so the formula carries them instead. The
# rows are already in the index's order.
fit_within <- function(terms, rows, reference, score, person) {
  data <- model_data(terms, rows, reference)
  index <- tail(make.unique(c(names(data), "person", "occasion")), 2)
  panel <- setNames(data.frame(person, ave(person, person, FUN = seq_along)), index)
  formula <- model_formula(terms, rows, reference, as.name(score))
  environment(formula) <- list2env(data, parent = environment(formula))
  plm::plm(formula, panel, model = "within", index = index)
}

within_contrasts <- function(fit, contrasts, person, label, as_published) {
  x <- model.matrix(fit, cstcovar.rm = "all")[, !fit$aliased, drop = FALSE]
  residuals <- as.numeric(residuals(fit))
  estimate <- drop(contrasts %*% coef(fit))
  df <- df.residual(fit)
  # A contrast's variance would lose digits on raw columns, such as a year and its square.
  back <- orthogonaliser(x)
  errors <- sqrt(rowSums((contrasts %*% back)^2) / nrow(x) * deviance(fit) / df)
  classical <- data.frame(tidy(estimate, errors, df), df)
  if (as_published) {
    data <- data.frame(person, residuals, x %*% back)
    again <- plm::plm(reformulate(names(data)[-(1:2)], "residuals"), data, model = "within", index = "person")
    covariance <- plm::vcovHC(again, "arellano", type = "sss", cluster = "group")
    robust <- tidy(estimate, contrast_errors(contrasts %*% back, covariance), sum(tabulate(person) > 1) - 1)
  } else {
    robust <- robust_least_squares(estimate, x, residuals, contrasts, person, label)
  }
  note_difference(robust$std_error[1], classical$std_error[1], label, as_published)
  if (as_published) return(beside(classical, robust, "cluster_"))
  beside(robust, classical, "classical_")
}

# The fitted change, at the level where its mean over the rows is the score's mean.
mean_trend <- function(times, y, slopes) {
  shape <- \(t) drop(outer(t, seq_along(slopes), `^`) %*% slopes)
  time <- seq(min(times), max(times), length.out = 21)
  data.frame(time, value = mean(y) + shape(time) - mean(shape(times)))
}

# `age` is not used: each person's intercept absorbs their age at the start.
pb_within <- function(table, scores, id, time, quadratic = FALSE, adjust = NULL, age = NULL,
                      reference = NULL, wave = NULL, as_published = FALSE, by = NULL) {
  adjust <- within_groups(adjust, by)
  summary <- NULL
  if (!is.numeric(table[[time]])) {
    summary <- list(time_unit = "Years since the first visit")
    days <- as.numeric(as.POSIXct(table[[time]])) / 86400
    table[[time]] <- (days - ave(days, table[[id]], FUN = \(d) sort(d)[1])) / 365.25
  }
  powers <- c(time, if (quadratic) paste0("I(", time, "^2)"))
  terms <- model_terms(table, time, c(if (quadratic) deparse1(bquote(I(.(as.name(time))^2))), adjust))
  change <- function(rows, score, mean_time, baseline_sd, label) {
    people <- unique(rows[[id]])
    rows <- rows[order(match(rows[[id]], people), rows[[time]]), ]
    y <- as.double(rows[[score]])
    times <- as.double(rows[[time]])
    person <- match(rows[[id]], people)
    if (sum(tabulate(person) > 1) < 2) {
      refuse("Fewer than two people have ", label, " at two times. Check ", opt("id"), " and ", opt("time"), "; ",
             "age-trend is for one row a person.")
    }
    if (once <- sum(tabulate(person) == 1)) {
      note("info", counted(once, "person/people has/have", of = max(person)), " ", label,
           " once, which shows no change.")
    }
    design <- build_design(terms, rows, reference)
    x <- within_columns(design, person)
    if (!identical(colnames(x)[seq_along(powers)], powers)) {
      refuse("'", time, "' varies too little within people for this model.", column = time)
    }
    whole <- attr(design, "whole")
    separable_terms(diag(1, length(powers), ncol(whole) - 1), changes_in(whole[, -1, drop = FALSE], person),
                    attr(whole, "terms")[-1], label, sQuote(time, FALSE))
    slope <- c(1, 2 * mean_time * quadratic, numeric(ncol(x)))[seq_len(ncol(x))]
    df <- nrow(x) - max(person) - ncol(x)
    fit <- if (df > 0) fit_within(terms, rows, reference, score, person)
    refuse_exact_fit(as.numeric(residuals(fit)), y, df, score)
    if (length(coef(fit)) != ncol(x)) stop("plm() misjudges which covariates vary. Bring their units nearer to 1.")
    found <- within_contrasts(fit, rbind(slope, diag(ncol(x))), person, label, as_published)
    coefficients <- found[-1, ]
    per_sd <- if (baseline_sd > 0) found$estimate[1] / baseline_sd else NA_real_
    tables <- list(
      estimates = data.frame(found[1, ], estimate_per_sd = per_sd, baseline_sd,
                             n = nrow(rows), people = max(person)),
      coefficients = data.frame(term = colnames(x), coefficients),
      trend = mean_trend(times, y, coefficients$estimate[seq_along(powers)]),
      trajectories = data.frame(person, time = times, value = y)
    )
    influence <- function() {
      basis <- demeaned(x, person) %*% (back <- orthogonaliser(demeaned(x, person)))
      (basis * as.numeric(residuals(fit))) %*% t(slope %*% back) / nrow(x)
    }
    list(tables = tables, rows = rownames(rows), influence = influence)
  }

  # Subgroups share the SD, and the time at which the slope of a curve is taken.
  result <- each_score(scores, function(score) {
    label <- paste0("'", score, "'")
    rows <- table[match(rownames(complete_rows(table, terms, c(score, id), label)), rownames(table)), ]
    refuse_constant(rows[[score]], score)
    times <- as.double(rows[[time]])
    scheduled <- as_published && length(unique(times)) <= max(tabulate(factor(rows[[id]])))
    is_first <- times == ave(times, as.character(rows[[id]]), FUN = min)
    if (!is.null(wave) || scheduled) is_first <- rank(rows[[c(wave, time)[1]]], "keep", "min") == 1
    first <- rows[[score]][which(is_first)]
    baseline_sd <- if (is_constant(first)) 0 else sd(first)
    fits <- each_group(rows, by, label, \(chosen, label) change(chosen, score, mean(times), baseline_sd, label))
    side_by_side(fits, list(table = table, units = table[[id]]))
  })
  c(with_q_values(result), list(summary = summary))
}
