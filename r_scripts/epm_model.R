# The Epigenetic Pacemaker's model: beta[i, j] = start[i] + rate[i] * e[j] + noise.
# Matrices are sites by samples, with NA for a missing value.
source("probes.R", local = TRUE)

unit <- function(x) {
  x <- x - mean(x)
  x / sqrt(sum(x^2))
}

# Each site's regression on e, over its observed samples. `filled` has zeros for missing values.
regress_sites <- function(filled, observed, e) {
  of_ages <- observed %*% cbind(1, e, e^2)
  of_betas <- filled %*% cbind(1, e)
  n <- of_ages[, 1]
  rate <- (of_betas[, 2] - of_betas[, 1] * of_ages[, 2] / n) / (of_ages[, 3] - of_ages[, 2]^2 / n)
  list(rate = unname(rate), start = unname(of_betas[, 1] - rate * of_ages[, 2]) / unname(n))
}

# The paper's conditional EM: least squares for the sites and for the ages in turn. With none missing
# it is power iteration, so where it crawls the SVD gives its limit.
alternate <- function(filled, observed, ages, tolerance, most_steps) {
  complete <- all(observed == 1)
  e <- unit(ages)
  for (step in seq_len(if (complete) 30 else most_steps)) {
    sites <- regress_sites(filled, observed, e)
    weights <- crossprod(observed, cbind(sites$rate * sites$start, sites$rate^2))
    previous <- e
    e <- unit((drop(crossprod(filled, sites$rate)) - weights[, 1]) / weights[, 2])
    if (sqrt(sum((e - previous)^2)) < tolerance) return(list(e = unname(e), converged = TRUE))
  }
  if (complete) e <- svd(filled, nu = 0, nv = 1)$v[, 1]
  list(e = unname(e), converged = complete)
}

# An RSS that is only rounding error counts as zero. The sites must be centred.
residual_sum <- function(filled, observed, e) {
  sites <- regress_sites(filled, observed, unit(e))
  rss <- sum((filled - observed * tcrossprod(cbind(sites$start, sites$rate), cbind(1, unit(e))))^2)
  if (rss > 1e-20 * norm(filled, "F")^2) rss else 0
}

fit_pacemaker <- function(betas, ages) {
  observed <- 1 - is.na(betas)
  means <- unname(rowMeans(betas, na.rm = TRUE))
  filled <- replace(betas - means, is.na(betas), 0)
  found <- alternate(filled, observed, ages, tolerance = 1e-12, most_steps = 20000)
  if (!found$converged) stop("the pacemaker did not converge")
  if (abs(cor(found$e, ages)) < 1e-8) stop("the pattern that the sites share is unrelated to age")

  # Location and scale are free: make the regression of e on age the line of identity.
  line <- coef(lm(found$e ~ ages))
  e <- (found$e - line[[1]]) / line[[2]]
  sites <- regress_sites(filled, observed, e - mean(e))
  list(
    e = e, rate = sites$rate, start = means + sites$start - sites$rate * mean(e),
    rss = residual_sum(filled, observed, e), rss_clock = residual_sum(filled, observed, ages)
  )
}

predict_pacemaker <- function(betas, rate, start, min_coverage) {
  observed <- !is.na(betas)
  coverage <- unname(colSums(observed)) / nrow(betas)
  e <- colSums(rate * (betas - start), na.rm = TRUE) / colSums(rate^2 * observed)
  list(e = replace(unname(e), coverage < min_coverage, NA), coverage = coverage)
}

# A row for each probe: its own or, failing that, the mean of its EPICv2 replicates.
# In a cohort on both kinds of array, a site is always the mean of the rows of its stem.
take_sites <- function(betas, probes) {
  mean_rows <- function(ids, wanted) {
    some <- betas[ids %in% wanted, , drop = FALSE]
    groups <- ids[ids %in% wanted]
    means <- rowsum(some, groups, na.rm = TRUE) / rowsum(1 - is.na(some), groups)
    means[match(wanted, rownames(means)), , drop = FALSE]
  }
  ids <- as.character(rownames(betas))
  rows <- mean_rows(ids, probes)
  absent <- !probes %in% ids | mixes_arrays(ids[cut_suffix(ids) %in% cut_suffix(probes)])
  if (any(absent)) rows[absent, ] <- mean_rows(cut_suffix(ids), cut_suffix(probes[absent]))
  rownames(rows) <- probes
  rows
}

# Samples that are flat, as zeros are, or that resemble no other, as noise does.
# They were taken from `among` probes. Few may have been chosen for differing between samples.
find_failed <- function(betas, among = nrow(betas)) {
  force(among)
  judged <- colSums(!is.na(betas)) >= 30
  betas <- betas[rowSums(!is.na(betas[, judged, drop = FALSE])) > 0, judged, drop = FALSE]
  spread <- apply(betas, 2, sd, na.rm = TRUE)
  if (!any(judged) || median(spread) < 0.15) return(logical(length(judged)))
  likeness <- function(x) {
    r <- suppressWarnings(c(cor(x, betas, use = "pairwise.complete.obs")))
    replace(r, is.na(r), 0)
  }
  failed <- spread < median(spread) / if (among > 2000) 2 else 4
  means <- rowMeans(betas, na.rm = TRUE)
  r <- likeness(means)
  if (median(r) >= 0.6) {
    alone <- Filter(function(j) all(likeness(betas[, j])[-j] < 0.4), which(!failed & r < 0.4))
    x <- scale(ifelse(is.na(betas), means, betas), scale = FALSE)
    components <- if (length(alone)) svd(x[, r >= 0.4, drop = FALSE], min(5, sum(r >= 0.4)), 0)$u
    for (j in alone) failed[j] <- summary(lm(x[, j] ~ components))$r.squared < 0.3^2
  }
  note_failed(replace(judged, judged, failed))
}

note_failed <- function(failed) {
  if (any(failed)) {
    note("caution", counted(sum(failed), "the sample(s) is/are", of = length(failed)),
         " unlike methylation data, and counted as missing. `qc` says why.")
  }
  failed
}

# Leaves out thin sites, then thin samples, until all that is left has enough data.
find_usable <- function(betas, ages, min_coverage) {
  varies <- function(x) any(x != x[1])
  sites <- rep(TRUE, nrow(betas))
  samples <- rep(TRUE, ncol(betas))
  repeat {
    sites <- sites & vapply(seq_along(sites), function(i) {
      seen <- samples & !is.na(betas[i, ])
      sum(seen) >= max(3, min_coverage * sum(samples)) &&
        varies(betas[i, seen]) && varies(ages[seen])
    }, TRUE)
    if (sum(sites) < 2) {
      refuse("The beta matrix has fewer than 2 usable sites. A site must vary, and have a value in ",
             100 * min_coverage, "% of the samples (3 at least, not all of one age). ",
             "Check the sites' names, or lower ", opt("min_coverage"), ".")
    }
    thin <- samples & unname(colSums(!is.na(betas[sites, ]))) / sum(sites) < min_coverage
    if (!any(thin)) break
    samples <- samples & !thin
  }
  refuse_islands(!is.na(betas[sites, samples]))
  list(sites = sites, samples = samples)
}

refuse_islands <- function(observed) {
  reached <- observed[1, ]
  while (!all(reached)) {
    further <- drop(crossprod(observed, observed %*% reached)) > 0
    if (sum(further) == sum(reached)) {
      refuse("The beta matrix has groups of samples with no chosen site in common, so their ages ",
             "cannot be compared. Fit each group alone, or raise ", opt("min_coverage"), ".")
    }
    reached <- further
  }
}

note_left_out <- function(kept, what, prefix = "") {
  fate <- c(
    sites = "is/are absent or constant, or has/have too few values, and was/were left out.",
    samples = "has/have too few of the sites, and so no epigenetic age."
  )
  if (!all(kept)) {
    note("dropped", prefix, counted(sum(!kept), paste("the", sub("s$", "(s)", what), fate[[what]]), of = length(kept)))
  }
}

# The name, age and person of each column of the matrix. The sheet's first column holds the names.
samples_of <- function(betas, sheet, age, id) {
  sheet <- sheet[match(colnames(betas), sheet[[1]]), ]
  ids <- sheet[[if (is.null(id)) "id" else id]]
  data.frame(sample = colnames(betas), age = as.numeric(sheet[[age]]), id = if (is.null(ids)) NA else ids)
}
