# Horvath's (2013) calibration of a sample's betas to a gold standard, after the BMIQ of
# Teschendorff et al. (2013). Both are fitted as a mixture of three beta distributions:
# unmethylated, half methylated and methylated. A fit that fails stops with class "no_mixture".

no_mixture <- function() stop(errorCondition("The betas do not have three states.", class = "no_mixture"))

fit_gold <- function(betas) {
  gold <- fit_states(betas, c(0.2, 0.75))
  gold$modes <- modes(betas[betas <= gold$borders[1]], betas[betas > gold$borders[2]])
  gold
}

# One sample's betas, with none missing, on the gold standard's scale.
bmiq <- function(betas, gold) {
  if (min(betas) < 0 || max(betas) > 1) betas[] <- approx(range(betas), c(0.001, 0.999), betas)$y
  shifts <- modes(betas[betas < 0.4], betas[betas > 0.6]) - gold$modes
  own <- fit_states(betas, sort(gold$borders + shifts))
  low <- betas <= own$borders[1]
  high <- betas >= own$centres[3]
  between <- !low & !high
  if (!any(low) || !any(high) || length(unique(betas[between])) < 2) no_mixture()

  matched <- function(y, state) {
    by_tail <- \(y, lower) {
      p <- pbeta(y, own$a[state], own$b[state], lower.tail = lower)
      qbeta(p, gold$a[state], gold$b[state], lower.tail = lower)
    }
    left <- y < own$centres[state]
    unsplit(list(by_tail(y[left], TRUE), by_tail(y[!left], FALSE)), factor(left, c(TRUE, FALSE)))
  }
  betas[low] <- matched(betas[low], 1)
  betas[high] <- matched(betas[high], 3)
  ends <- c(max(betas[low]), min(betas[high]))
  if (ends[1] >= ends[2]) no_mixture()
  betas[between] <- approx(range(betas[between]), ends, betas[between])$y
  betas
}

modes <- function(low, high) {
  vapply(list(low, high), \(x) {
    if (length(unique(x)) < 2) no_mixture()
    with(density(x), min(max(x[which.max(y)], 0), 1))
  }, 0)
}

# Five steps of EM, from a split at the cuts.
fit_states <- function(betas, cuts) {
  membership <- outer(findInterval(betas, cuts, left.open = TRUE), 0:2, "==")
  edge <- sqrt(.Machine$double.eps)
  y <- pmin(pmax(betas, min(betas[betas > 0], 1) / 2, edge), (1 + max(betas[betas < 1], 0)) / 2, 1 - edge)
  for (step in 1:5) {
    if (min(colSums(membership)) < 2) no_mixture()
    share <- colMeans(membership)
    shapes <- apply(membership, 2, beta_shapes, y = y)
    log_term <- \(y, k) log(share[k]) + dbeta(y, shapes[1, k], shapes[2, k], log = TRUE)
    terms <- sapply(1:3, log_term, y = y)
    membership <- proportions(exp(terms - pmax(terms[, 1], terms[, 2], terms[, 3])), 1)
  }
  centres <- shapes[1, ] / colSums(shapes)
  borders <- vapply(1:2, \(k) {
    log_odds <- \(y) log_term(y, k) - log_term(y, k + 1)
    ends <- centres[k + 0:1]
    if (ends[1] >= ends[2] || log_odds(ends[1]) <= 0 || log_odds(ends[2]) >= 0) no_mixture()
    uniroot(log_odds, ends, tol = 1e-14)$root
  }, 0)
  list(a = shapes[1, ], b = shapes[2, ], centres = centres, borders = borders)
}

# The weighted maximum likelihood estimates, by Newton's method from those of the moments.
beta_shapes <- function(y, weights) {
  logs <- c(weighted.mean(log(y), weights), weighted.mean(log1p(-y), weights))
  centre <- weighted.mean(y, weights)
  variance <- weighted.mean((y - centre)^2, weights)
  if (variance < sqrt(.Machine$double.eps)) no_mixture()
  shapes <- c(centre, 1 - centre) * (centre * (1 - centre) / variance - 1)
  for (iteration in 1:100) {
    score <- logs - digamma(shapes) + digamma(sum(shapes))
    step <- solve(diag(trigamma(shapes)) - trigamma(sum(shapes)), score)
    shapes <- shapes + step / max(1, -2 * step / shapes) # never more than halfway to zero
    if (sum(score * step) < 1e-20) return(shapes)
  }
  no_mixture()
}
