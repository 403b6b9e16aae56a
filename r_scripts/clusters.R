# Rows that are not independent: people with several rows, and clusters.
source("validation.R", local = TRUE)

# The column of IDs: by default one called `id`, and NA if there is none.
id_column <- function(table, id) {
  c(id, intersect("id", names(table)), grep("^id$", names(table), TRUE, value = TRUE))[1]
}

# Whether any of the table's models can have errors clustered on people.
allows_for_people <- function(table, id, independent_rows) {
  id <- id_column(table, id)
  !independent_rows && !is.na(id) && anyDuplicated(na.omit(table[[id]]))
}

# The person of each of `rows`, if some have several and that is to be allowed for; else NULL.
# A row without an ID is a person of its own.
repeated_people <- function(table, rows, id, independent_rows, label, cluster = NULL) {
  id <- id_column(table, id)
  if (is.na(id)) return(NULL)
  ids <- table[[id]][match(rownames(rows), rownames(table))]
  person <- ifelse(is.na(ids), seq_along(ids), match(ids, ids))
  if (!anyDuplicated(person)) return(NULL)
  remedy <- "The errors allow for that."
  if (independent_rows) remedy <- "Each row was counted as another person."
  if (independent_rows && !is.null(cluster)) remedy <- paste0("Errors are clustered on '", cluster, "' alone.")
  note("info", "For ", label, ", the ", nrow(rows), " rows come from ",
       counted(length(unique(person)), "person/people"), ", by '", id, "'. ", remedy)
  if (!independent_rows) person
}

count_clusters <- function(cluster) if (is.null(cluster)) NA_real_ else length(unique(cluster))

refuse_few <- function(cluster, label) {
  if (count_clusters(cluster) < 4) {
    refuse("For ", label, ", clustered errors need at least 4 people or clusters, and the rows ",
           "have ", count_clusters(cluster), ". If these are sites or batches, give their column ",
           "to ", opt("adjust"), ", and not to ", opt("cluster"), " or ", opt("id"), ". If the column of IDs does not identify ",
           "people, give ", opt("independent_rows"), ".")
  }
}

# A tidy table with Bell and McCaffrey's CR2 errors and Satterthwaite's degrees of freedom. For lm()
# and plm() these are clubSandwich's, which has no method for most of the other models.
#
# `scores` are the fit's estimating functions, and `covariance` is its own. `weighted` is the model
# matrix of the weighted regression that the fit ends with; several may be stacked.
robust_tidy <- function(estimate, scores, weighted, covariance, contrasts, cluster, label) {
  triangle <- qr.R(qr(weighted, tol = 0))
  whitened <- \(x) t(backsolve(triangle, t(x), transpose = TRUE))
  q <- whitened(weighted)
  wanted <- t(whitened(contrasts))
  totals <- rowsum(whitened(scores), cluster)
  members <- split(seq_len(nrow(q)), rep_len(cluster, nrow(q)))
  parts <- lapply(seq_along(members), function(g) {
    leverage <- crossprod(q[members[[g]], , drop = FALSE])
    rest <- eigen(diag(ncol(q)) - leverage, symmetric = TRUE)
    kept <- rest$values > 1e-6
    axes <- rest$vectors[, kept, drop = FALSE]
    adjustment <- axes %*% (t(axes) / sqrt(rest$values[kept]))
    adjusted <- adjustment %*% wanted
    shared <- leverage %*% adjusted
    list(score = c(adjustment %*% totals[g, ]), shared = shared, own = colSums(adjusted * shared))
  })
  gathered <- \(pick) do.call(rbind, lapply(parts, pick))
  influence <- gathered(\(part) part$score) %*% triangle %*% covariance %*% t(contrasts)
  df <- vapply(seq_along(estimate), function(j) {
    own <- c(gathered(\(part) part$own[j]))
    shared <- gathered(\(part) part$shared[, j])
    diagonal <- own - rowSums(shared^2)
    # The residuals cannot show the part of a variance that one cluster alone determines.
    if (sum(diagonal) <= 0.9 * sum(wanted[, j]^2)) return(NA_real_)
    sum(diagonal)^2 / (sum(diagonal^2) + sum(crossprod(shared)^2) - sum(rowSums(shared^2)^2))
  }, 0)
  if (anyNA(df)) {
    note("caution", "For ", label, ", a term that rests on one person or cluster has no robust error.")
  }
  errors <- replace(sqrt(colSums(influence^2)), is.na(df), NA)
  data.frame(tidy(estimate, errors, df), df)
}

# The same for contrasts of a least-squares fit to `x`.
robust_least_squares <- function(estimate, x, residuals, contrasts, cluster, label) {
  back <- orthogonaliser(x)
  basis <- x %*% back
  robust_tidy(estimate, basis * residuals, basis, diag(ncol(x)) / nrow(x), contrasts %*% back,
              cluster, label)
}

# The table, with another's errors, intervals and p-values for the same estimates.
beside <- function(table, other, prefix) {
  columns <- c("std_error", "conf_low", "conf_high", "p_value")
  table[paste0(prefix, columns)] <- other[columns]
  table
}

note_difference <- function(robust, classical, label, as_published) {
  if (!isTRUE(abs(log(robust / classical)) > log(1.2))) return()
  leading <- if (as_published) {
    "The classical one leads, as published, so do not rely on the interval or p-value."
  } else {
    "The robust one leads; the authors' procedure uses the classical one."
  }
  note("caution", "For ", label, ", the robust error is ", sprintf("%.1f", robust / classical),
       " times the classical one. ", leading)
}
