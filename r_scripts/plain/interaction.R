# Wald's test that subgroups have equal effects, with Korn and Graubard's adjustment. A survey's are correlated.
interaction_tests <- function(effects) ave(seq_along(effects), labels_but(effects, "group"), FUN = function(same) {
  found <- do.call(rbind, lapply(same <- effects[same], \(one) cbind(one$found, df = one$df)))
  if ((q <- nrow(found) - 1) == 0) return(NA)
  v <- diag(found$std_error^2)
  if (!is.null(design <- same[[1]]$design)) {
    design <- design[match(each(same, \(one) rownames(one$fit$survey.design)), rownames(design)), ]
    v <- vcov(svytotal(as.matrix(Matrix::bdiag(lapply(same, `[[`, "influence"))) / weights(design), design))
  }
  df <- if (max(abs(cov2cor(v) - diag(q + 1))) < 1e-9) sum(diag(v))^2 / sum(diag(v)^2 / found$df) else min(found$df)
  wald <- mahalanobis(diff(found$estimate), FALSE, diff(t(diff(v))))
  pf(wald * (1 - (q - 1) / df) / q, q, df - q + 1, lower.tail = FALSE)
})
