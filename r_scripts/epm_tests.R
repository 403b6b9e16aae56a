# The tests of the Epigenetic Pacemaker.

# A row of the table of tests.
finding <- function(test, statistic = NA, p_value = NA, df = NA, n) {
  data.frame(test, statistic = as.numeric(statistic), p_value = as.numeric(p_value), df = as.numeric(df), n)
}

# A draw that moves nothing must count, whatever its rounding error.
simulated_p_value <- function(observed, null) {
  (1 + sum(null >= observed * (1 - 1e-7 * sign(observed)))) / (1 + length(null))
}

correlation_test <- function(x, y) {
  x <- x[!is.na(y)]
  y <- y[!is.na(y)]
  if (length(x) < 3 || var(x) == 0 || var(y) == 0) return(finding("signal", n = length(x)))
  test <- cor.test(x, y)
  finding("signal", test$estimate, test$p.value, test$parameter, length(x))
}

likelihood_ratio <- function(rss, rss_clock, cells) {
  if (rss_clock <= rss) 0 else cells * log(rss_clock / rss)
}

# Likelihood ratios under the clock. The samples stand on a circle, in random order, and each
# site's residuals turn around it by their own number of places. Each site then gets back its slope
# on age and its RSS, which are all that its selection depended on.
null_statistics <- function(betas, ages, permutations, seed) {
  if (permutations == 0) return(numeric())
  set.seed(seed)
  circle <- sample(length(ages))
  seeds <- floor(runif(permutations) * .Machine$integer.max)
  betas <- unname(betas[, circle])
  ages <- ages[circle]

  observed <- 1 - is.na(betas)
  counts <- rowSums(observed)
  units <- observed * outer(-drop(observed %*% ages) / counts, ages, "+")
  units <- units / sqrt(rowSums(units^2))
  filled <- replace(betas - rowMeans(betas, na.rm = TRUE), is.na(betas), 0)
  clock <- rowSums(filled * units) * units
  residuals <- filled - clock
  squares <- rowSums(residuals^2)

  # The observed cells, site after site, with each one's place among its own site's.
  cells <- which(observed == 1)
  cells <- cells[order(row(betas)[cells])]
  site <- row(betas)[cells]
  laps <- unlist(lapply(split(residuals[cells], site), rep, 2), use.names = FALSE)
  place <- as.integer(2 * (cumsum(counts) - counts)[site] + sequence(counts))

  vapply(seeds, function(seed) {
    set.seed(seed)
    turns <- as.integer(runif(nrow(betas)) * counts)
    turned <- replace(residuals, cells, laps[place + turns[site]])
    turned <- turned - rowSums(turned * units) * units
    left <- rowSums(turned^2)
    null <- clock + turned * ifelse(left > 1e-10 * squares, sqrt(squares / left), 0)
    e <- alternate(null, observed, ages, tolerance = 1e-6, most_steps = 1000)$e
    likelihood_ratio(residual_sum(null, observed, e), residual_sum(null, observed, ages), sum(counts))
  }, 0)
}

# One-sided, for a rise of y with x. Pairs that tie in either count for nothing.
mann_kendall <- function(x, y) {
  n <- length(x)
  if (n < 3) return(list(s = NA_real_, variance = NA_real_, z = NA_real_))
  s <- sum(vapply(seq_len(n), \(i) sum(sign(x - x[i]) * sign(y - y[i])), 0)) / 2
  t <- rle(sort(x))$lengths
  u <- rle(sort(y))$lengths
  twos <- function(k, by = 1) sum(k * (k - 1) * by)
  variance <- (twos(n, 2 * n + 5) - twos(t, 2 * t + 5) - twos(u, 2 * u + 5)) / 18 +
    twos(t, t - 2) * twos(u, u - 2) / (9 * twos(n, n - 2)) + twos(t) * twos(u) / (2 * twos(n))
  list(s = s, variance = variance, z = if (s == 0) 0 else (s - sign(s)) / sqrt(variance))
}

# The paper's test of whether t/e rises with t.
ratio_test <- function(t, e) {
  positive <- t > 0 & e > 0
  if (!all(positive)) {
    note("dropped", "The paper's Mann-Kendall test leaves out ", count(sum(!positive)), " of the ",
         count(length(t)), " samples, whose age or epigenetic age is not above zero.")
  }
  kendall <- mann_kendall(t[positive], round(log(t[positive] / e[positive]), 10))
  p_value <- pnorm(kendall$z, lower.tail = FALSE)
  c(kendall, list(test = finding("mann_kendall", kendall$z, p_value, NA, sum(positive))))
}

# The paper's test of the pacemaker against the clock, and the permutation test.
test_clock <- function(fit, cells, null) {
  n <- length(fit$e)
  ratio <- likelihood_ratio(fit$rss, fit$rss_clock, cells)
  rbind(
    finding("likelihood_ratio", ratio, pchisq(ratio, n - 2, lower.tail = FALSE), n - 2, n),
    finding("permutation", ratio, if (length(null)) simulated_p_value(ratio, null) else NA, NA, n)
  )
}
