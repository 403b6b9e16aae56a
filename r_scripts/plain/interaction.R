# That subgroups have equal effects. With under 30 df in one, it is the least p of all pairs, with Sidak's correction.
interaction_tests <- function(effects) ave(seq_along(effects), labels_but(effects, "group"), FUN = function(same) {
  found <- do.call(rbind, lapply(same <- effects[same], \(one) cbind(one$found, df = one$df)))
  if (nrow(v <- diag(found$std_error^2, nrow(found))) == 1) return(NA)
  if (!is.null(design <- same[[1]]$design)) {
    design <- design[match(each(same, \(one) rownames(one$fit$survey.design)), rownames(design)), ]
    v <- vcov(svytotal(as.matrix(Matrix::bdiag(lapply(same, `[[`, "influence"))) / weights(design), design))
  }
  if (all(found$df >= 30)) return(equal_effects(found, v))
  -expm1(choose(nrow(v), 2) * log1p(-min(combn(nrow(v), 2, \(two) equal_effects(found[two, ], v[two, two])))))
})
# Wald's test, with Korn and Graubard's adjustment.
equal_effects <- function(found, v, q = nrow(v) - 1, steps = diff(diag(q + 1)), w = steps %*% v %*% t(steps)) {
  df <- max(q * (q + 1) / 2 / sum(colSums(steps * solve(w, steps %*% v))^2 / found$df), min(found$df)) # as Welch's
  if (max(abs(cov2cor(v) - diag(q + 1))) >= 1e-9) df <- min(df, max(found$df)) # a survey's subgroups share PSUs
  pf(mahalanobis(diff(found$estimate), FALSE, w) * (1 - (q - 1) / df) / q, q, df - q + 1, lower.tail = FALSE)
}
