# Cell fractions by Houseman's constrained projection.
#
# betas      a matrix of probes by samples
# reference  a data frame: the probes, then a column of mean betas for each cell type

source("common.R", local = TRUE)
source("probes.R", local = TRUE)

pb_cells <- function(betas, reference, total = "free", min_coverage = 0.8, as_published = FALSE) {
  means <- as.matrix(reference[-1])
  selected <- select_probes(betas, reference[[1]])$betas
  coverage <- colSums(!is.na(selected)) / nrow(selected)

  fits <- matrix(NA_real_, ncol(betas), ncol(means) + 1,
                 dimnames = list(NULL, c(colnames(means), "rmse")))
  for (sample in which(coverage >= min_coverage)) {
    observed <- !is.na(selected[, sample])
    x <- means[observed, , drop = FALSE]
    if (separates(x)) fits[sample, ] <- project(x, selected[observed, sample], total)
  }

  failed <- is.na(fits[, "rmse"])
  if (all(failed)) {
    refuse("No sample has enough of the reference's probes. Use a reference made for this array.")
  }
  if (any(failed)) {
    note("dropped", sum(failed), " of ", length(failed), " samples have too few of the reference's probes.")
  }
  list(tables = list(fractions = data.frame(
    sample = colnames(betas), fits, coverage = coverage,
    status = ifelse(failed, "too few probes observed", "ok"), check.names = FALSE, row.names = NULL
  )))
}

separates <- function(x) qr(x)$rank == ncol(x) && kappa(x, exact = TRUE) < 1e4

# The fractions, then the root mean square of the residuals.
project <- function(x, y, total) {
  constraints <- diag(ncol(x))
  bounds <- numeric(ncol(x))
  if (total != "free") {
    constraints <- cbind(-1, constraints)
    bounds <- c(-1, bounds)
  }
  fit <- quadprog::solve.QP(crossprod(x), crossprod(x, y), constraints, bounds,
                            meq = total == "one")
  fractions <- pmax(fit$solution, 0)
  c(fractions, sqrt(mean((y - x %*% fractions)^2)))
}
