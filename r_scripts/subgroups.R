# A model for each subgroup, and the test that their effects are equal.
source("clusters.R", local = TRUE)

# Without the subgroup as a covariate, since it is constant in each model.
within_groups <- function(adjust, by) setdiff(adjust, c(by, sprintf("factor(%s)", by)))

# fit(rows, label for messages) in each subgroup, under its name. Each gives a list of `tables`,
# the names of its `rows`, and a function for their `influence` on each row of the estimates.
each_group <- function(table, by, label, fit) {
  if (is.null(by)) return(list(fit(table, label)))
  groups <- as_labelled_factor(table[[by]], by)
  if (anyNA(groups)) {
    note("dropped", counted(sum(is.na(groups)), "row(s) has/have", of = nrow(table)), " no '", by,
         "', and so no subgroup.")
  }
  sapply(levels(groups), simplify = FALSE, \(group) fit(table[groups %in% group, , drop = FALSE], group_label(label, by, group)))
}

group_label <- function(label, by, group) if (is.null(by)) label else paste0(label, " where '", by, "' is '", group, "'")

# The subgroups' tables, with the test of interaction for each effect that several have.
side_by_side <- function(fits, sample) {
  if (is.null(names(fits))) return(fits[[1]]$tables)
  tables <- stack_tables(Map(\(fit, group) lapply(fit$tables, keyed, group = group), fits, names(fits)))
  found <- tables$estimates
  correlation <- correlation_of(fits, sample)
  effect <- numbered(found[intersect(c("term", "level", "reference"), names(found))]) %||% 1
  tables$estimates$interaction_p_value <- ave(as.double(seq_len(nrow(found))), effect, FUN = function(same) {
    interaction_test(found[same, ], correlation[same, same])
  })
  tables
}

# Of the estimates of fits that share no row.
correlation_of <- function(fits, sample) {
  parts <- lapply(unname(fits), \(fit) as.matrix(fit$influence()))
  owner <- rep(seq_along(parts), vapply(parts, ncol, 0L))
  influence <- do.call(rbind, lapply(seq_along(parts), \(k) parts[[k]] %*% diag(length(owner))[owner == k, , drop = FALSE]))
  covariance <- sample_covariance(sample, influence, unlist(lapply(fits, `[[`, "rows")))$matrix
  covariance / sqrt(outer(diag(covariance), diag(covariance)))
}

# That the subgroups' effects, of `size` rows each, are equal. Where one has few degrees of freedom, each
# pair is tested on its own, and the least p-value has Sidak's correction, as in Tamhane's T2.
interaction_test <- function(found, correlation, size = 1) {
  groups <- matrix(seq_len(nrow(found)), size)
  if ((k <- ncol(groups)) < 2) return(NA_real_)
  if (k == 2 || !any(found$df < 30, na.rm = TRUE)) return(wald_test(found, correlation, diff(diag(k)) %x% diag(size)))
  pairs <- combn(k, 2, \(two, rows = c(groups[, two])) interaction_test(found[rows, ], correlation[rows, rows], size))
  -expm1(length(pairs) * log1p(-min(pairs)))
}

# From rows of a tidy table, with Korn and Graubard's adjustment. The degrees of freedom pool the
# estimates' own, as Welch's do. If the estimates are correlated, they are at most the largest.
wald_test <- function(found, correlation, contrasts) {
  errors <- found$std_error
  if (anyNA(c(errors, correlation))) return(NA_real_)
  v <- correlation * outer(errors, errors)
  contrasts <- contrasts / sqrt(diag(contrasts %*% v %*% t(contrasts)))
  covariance <- contrasts %*% v %*% t(contrasts)
  if (kappa(covariance, exact = TRUE) > 1e10) return(NA_real_)
  shares <- colSums(contrasts * solve(covariance, contrasts %*% v))
  own <- replace(found$df, is.na(found$df), Inf)
  q <- nrow(contrasts)
  df <- max(q * (q + 1) / (2 * sum(shares^2 / own)), min(own))
  if (max(abs(correlation - diag(length(errors)))) >= 1e-9) df <- min(df, max(own))
  if (df - q + 1 < 0.5) return(NA_real_)
  z <- contrasts %*% found$estimate
  pf(sum(z * solve(covariance, z)) * (1 - (q - 1) / df) / q, q, df - q + 1, lower.tail = FALSE)
}
