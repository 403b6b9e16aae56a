# Whether samples look like methylation data, and like whole arrays.

source("probes.R", local = TRUE)

# Whether these expected betas are enough, and differ enough, to compare a sample with.
can_judge <- function(expected) length(expected) >= 30 && mean((expected - mean(expected))^2) >= 0.15^2

# Whether a sample has under 5% of the probes that should be low, or high, near there.
compressed <- function(betas, expected) {
  few <- function(near) {
    observed <- colSums(!is.na(near))
    observed >= 20 & colSums(near, na.rm = TRUE) < 0.05 * observed
  }
  few(betas[which(expected < 0.1), , drop = FALSE] <= 0.15) | few(betas[which(expected > 0.9), , drop = FALSE] >= 0.7)
}

# Most probes are low, or high, in every tissue, so a real sample's betas follow blood's.
unlike_methylation <- function(betas, clocks, landmarks) {
  held <- c(list(landmarks), lapply(clocks, \(one) if (isTRUE(one$blood_fill)) one$fill else one$background))
  probes <- as.character(unlist(lapply(held, `[[`, "probe")))
  blood <- unlist(lapply(held, `[[`, "value"))[!duplicated(probes)]
  panel <- select_probes(betas, unique(probes))
  rows <- head(which(!panel$absent), 1000)
  compressed(panel$betas[rows, , drop = FALSE], blood[rows]) | vapply(seq_len(ncol(betas)), function(column) {
    seen <- rows[!is.na(panel$betas[rows, column])]
    x <- blood[seen]
    y <- panel$betas[seen, column]
    can_judge(x) && (cov(x, y) / var(x) < 0.2 || cor(x, y) < 0.4)
  }, NA)
}

# A filter on means or variances changes the mean or the SD of the blood medians of the probes left.
part_of_array <- function(betas, section) {
  moments <- \(x) c(mean(x), sqrt(mean((x - mean(x))^2)))
  observed <- !is.na(select_probes(betas, as.character(section$probe))$betas)
  selected <- vapply(seq_len(ncol(betas)), function(column) {
    blood <- section$value[observed[, column]]
    length(blood) >= 100 && max(abs(moments(blood) - moments(section$value))) > 0.03
  }, NA)
  selected | colSums(!is.na(betas)) < 1e5
}
