# One coefficient of a fit, in a list. `...` label its row. A survey's tests are t, on its PSUs less its strata.
effect <- function(fit, coefficient, ..., df = Inf, error = sqrt(vcov(fit)[coefficient, coefficient]), also = NULL) {
  if (!is.null(fit$survey.design)) df <- degf(fit$survey.design)
  list(c(list(fit = fit, labels = data.frame(...), df = df, found = tidy(coef(fit)[[coefficient]], error, df)), also))
}
each <- function(values, f) do.call(c, unname(lapply(values, f)))
tidy <- function(estimate, std_error, df, margin = qt(0.975, df) * std_error) {
  p_value <- 2 * pt(-abs(estimate / std_error), df)
  data.frame(estimate, std_error, conf_low = estimate - margin, conf_high = estimate + margin, p_value)
}
with_q <- function(rows) transform(do.call(rbind, rows), q_value = p.adjust(p_value, "BH"))
labels_but <- function(effects, label) sapply(effects, \(one) deparse1(as.list(one$labels[names(one$labels) != label])))

effect_tables <- function(effects, ratio = NULL, ...) {
  table <- with_q(lapply(effects, \(one) cbind(one$labels, one$found, n = nrow(model.frame(one$fit)))))
  if (!is.null(ratio)) table[c(ratio, "ratio_low", "ratio_high")] <- exp(table[c("estimate", "conf_low", "conf_high")])
  if ("group" %in% names(table)) table$interaction_p_value <- interaction_tests(effects)
  list(tables = c(list(estimates = table), ...))
}
