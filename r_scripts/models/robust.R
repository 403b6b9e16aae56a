# Robust covariances of lm(), glm() and rlm(). `df` is what lmtest::coeftest() would take.

sandwich_errors <- function(fit, type, groups, df = df.residual(fit)) {
  if (identical(type, "sss")) refuse("sss errors are for plm() alone. With clusters, HC1 is the same for lm().")
  fit <- without_weightless(fit)
  if (is.null(groups)) return(list(sandwich::vcovHC(fit, type = type), df))
  cluster <- factor(groups[match(rownames(model.frame(fit)), rownames(groups)), 1])
  if (identical(type, "CR2")) return(cr2_errors(fit, cluster))
  list(sandwich::vcovCL(fit, cluster = cluster, type = type), df)
}

cr2_errors <- function(fit, cluster) {
  covariance <- clubSandwich::vcovCR(fit, cluster = cluster, type = "CR2")
  list(as.matrix(covariance), clubSandwich::coef_test(fit, covariance)$df_Satt)
}

# sandwich counts rows of zero weight in its meat and not in its bread, so fit again without them.
without_weightless <- function(fit) {
  if (!is.null(fit$na.action)) class(fit$na.action) <- "omit"
  if (all(weights(fit) > 0)) return(fit)
  note("changed", "Rows of zero weight are left out of the robust errors.")
  call <- getCall(fit)
  call$subset <- rownames(model.frame(fit))[weights(fit) > 0]
  eval(call, environment(formula(fit)))
}
