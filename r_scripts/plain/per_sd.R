# The estimates and their intervals again, in SDs of the score.
with_per_sd <- function(result, scaled = c("estimate", "std_error", "conf_low", "conf_high")) {
  found <- result$tables$estimates
  result$tables$estimates[paste0(scaled, "_per_sd")] <- found[scaled] / found$score_sd
  result
}
