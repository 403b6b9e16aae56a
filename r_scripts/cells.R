# Cell fractions by Houseman's constrained projection (cp), or EpiDISH's robust partial correlations (rpc).
#
# betas      a matrix of probes by samples
# reference  a data frame: the probes, then a column of mean betas for each cell type

source("common.R", local = TRUE)
source("probes.R", local = TRUE)

pb_cells <- function(betas, reference, method = "cp", total = "free", min_coverage = 0.8,
                     max_rmse = 0.15, as_published = FALSE) {
  means <- as.matrix(reference[-1])
  selected <- select_probes(betas, reference[[1]])$betas
  coverage <- colSums(!is.na(selected)) / nrow(selected)

  fits <- matrix(NA_real_, ncol(betas), ncol(means) + 1,
                 dimnames = list(NULL, c(colnames(means), "rmse")))
  failed <- rep(TRUE, ncol(betas))
  for (sample in which(coverage >= min_coverage)) {
    observed <- !is.na(selected[, sample])
    x <- means[observed, , drop = FALSE]
    y <- selected[observed, sample]
    failed[sample] <- !separates(if (method == "rpc") cbind(rep(1, nrow(x)), x) else x)
    if (failed[sample]) next
    fractions <- if (method == "rpc") regress(x, y) else project(x, y, total)
    fits[sample, ] <- c(fractions, sqrt(mean((y - x %*% fractions)^2)))
  }

  if (all(failed)) {
    refuse("No sample has enough of the reference's probes. Use a reference made for this array.")
  }
  if (any(failed)) {
    note("dropped", counted(sum(failed), "sample(s) has/have", of = length(failed)),
         " too few of the reference's probes.")
  }
  sums <- rowSums(fits[, colnames(means), drop = FALSE])
  status <- rep("ok", ncol(betas))
  status[which(sums < 0.5 | sums > 1.5)] <- "total far from 1"
  status[is.na(fits[, "rmse"]) | fits[, "rmse"] > max_rmse] <- "no mixture fits"
  status[failed] <- "too few probes observed"
  fits[status != "ok", colnames(means)] <- NA
  poor <- sum(status != "ok" & !failed)
  if (poor) {
    note("caution", counted(poor, "sample(s) is/are", of = length(failed)), " no mixture of the reference's cells: ",
         "no fractions are given. Check that the reference is of the same tissue. To fit anyway, raise ",
         opt("max_rmse"), " and give ", opt("total"), " one.")
  }
  list(tables = list(fractions = data.frame(
    sample = colnames(betas), fits, coverage = coverage, status, check.names = FALSE, row.names = NULL
  )))
}

separates <- function(x) qr(x)$rank == ncol(x) && kappa(x, exact = TRUE) < 1e4

regress <- function(x, y) {
  parts <- pmax(coef(MASS::rlm(y ~ x, maxit = 50))[-1], 0)
  if (isTRUE(sum(parts) > 1e-8)) parts / sum(parts) else parts * NA
}

project <- function(x, y, total) {
  constraints <- diag(ncol(x))
  bounds <- numeric(ncol(x))
  if (total != "free") {
    constraints <- cbind(-1, constraints)
    bounds <- c(-1, bounds)
  }
  fit <- quadprog::solve.QP(crossprod(x), crossprod(x, y), constraints, bounds,
                            meq = total == "one")
  pmax(fit$solution, 0)
}
