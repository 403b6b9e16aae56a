# Which trend a set of epigenetic ages e supports: none, a straight one, or a curve.

# Residuals from the straight line: the data's own in the first column, and then 499 draws of a
# wild bootstrap, in which each person's residuals get a random sign.
wild_residuals <- function(t, e, people, seed) {
  own <- residuals(lm(e ~ t))
  if (sum(own^2) <= 1e-18 * sum((e - mean(e))^2)) own[] <- 0
  set.seed(seed)
  signs <- matrix(ifelse(runif(499 * length(people$one_each)) < 0.5, -1, 1), ncol = 499)
  unname(residuals(lm(cbind(own, own * signs[people$of_sample, ]) ~ t)))
}

f_test <- function(rss, n) {
  f <- max(rss[["linear"]] / rss[["quadratic"]] - 1, 0) * (n - 3)
  finding("quadratic", f, pf(f, 1, n - 3, lower.tail = FALSE), n - 3, n)
}

# The share of the residuals that t^2 explains rises with F.
quadratic_test <- function(t, wild, classical) {
  if (is.na(classical$statistic)) return(classical)
  shares <- colSums(fitted(lm(wild ~ poly(t, 2)))^2) / colSums(wild^2)
  shares[is.nan(shares)] <- 0
  replace(classical, "p_value", simulated_p_value(shares[1], shares[-1]))
}

# Mann-Kendall for a fall of the mean pace since youth, (e - e0) / (t - t0), where t0 and e0 are the
# means of the youngest fifth. The straight line adds the same to every pace.
pace_test <- function(t, wild) {
  distinct <- sort(unique(t))
  if (length(distinct) < 3) return(finding("mann_kendall", n = length(t)))
  # However the ages tie, one at least is young and two are older.
  older <- t >= min(max(sort(t)[length(t) %/% 5 + 1], distinct[2]), rev(distinct)[2])
  lived <- (t[older] - mean(t[!older])) / diff(range(t))
  pace <- sweep(wild[older, ], 2, colMeans(wild[!older, , drop = FALSE])) / lived
  spread <- sqrt(mean(wild[, 1]^2))
  lag <- round(-pace / if (spread > 0) spread else 1, 7)
  z <- mann_kendall(t[older], lag[, 1])$z
  if (is.na(z)) return(finding("mann_kendall", n = length(lived)))
  # Kendall's tau times the root of the untied pairs is S, but for a factor that all draws share.
  untied <- apply(lag, 2, \(y) choose(length(y), 2) - sum(choose(rle(sort(y))$lengths, 2)))
  tau <- suppressWarnings(drop(cor(t[older], lag, method = "kendall")))
  s <- ifelse(is.na(tau), 0, tau * sqrt(untied))
  finding("mann_kendall", z, simulated_p_value(s[1], s[-1]), NA, length(lived))
}

# samples: a data frame of sample, age and id. `signal` is needed where sites were selected on age.
# Held-out ages shrink towards the mean, and `rescale` gives them slope 1 and intercept 0 again.
judge <- function(samples, e, seed, signal = NULL, rescale = FALSE) {
  t <- samples$age
  people <- find_people(samples, seed)
  own <- correlation_test(t[people$one_each], e[people$one_each])
  if (is.null(signal)) {
    signal <- own
    follows <- isTRUE(own$p_value <= 0.05)
  } else {
    # Sites can follow age while the pacemaker on them follows something else.
    follows <- isTRUE(signal$p_value <= 0.05 && own$statistic > 0 && own$p_value / 2 <= 0.05)
  }
  if (follows && rescale) {
    line <- coef(lm(e ~ t))
    e <- (e - line[[1]]) / line[[2]]
  }
  verdict <- c(fit_trends(t, e), list(e = e, signal = signal))
  verdict$by_aic <- best_trend(verdict$table)
  verdict$quadratic <- finding("quadratic", n = length(t))
  if (follows) {
    verdict$wild <- wild_residuals(t, e, people, seed)
    verdict$quadratic <- quadratic_test(t, verdict$wild, f_test(verdict$rss, length(t)))
  }
  straight <- verdict$table$trend == "linear"
  bends <- isTRUE(verdict$quadratic$p_value <= 0.05)
  verdict$table$best <- if (bends) simplest(replace(verdict$table$aic, straight, NA)) else follows & straight
  verdict
}

note_verdict <- function(verdict, prefix = "") {
  best <- best_trend(verdict$table)
  if (is.na(best)) {
    cause <- "Its sites may share only noise, or sex, batch or cell mix."
    if (isTRUE(verdict$signal$p_value <= 0.05)) {
      cause <- paste0("Some sites seem to, but other patterns drown them. Fewer ", opt("sites"), " may help.")
    }
    note("caution", prefix, "No trend: these samples give no evidence that the pacemaker follows age, ",
         "so the unit of its ages means nothing. ", cause)
  } else if (best == "linear" && verdict$by_aic != "linear") {
    note("info", prefix, "No curve is significantly better than the straight line. AIC alone, as ",
         "published, would name the ", chartr("_", " ", verdict$by_aic), " trend.")
  }
}

note_trends <- function(table, ages, prefix = "") {
  if (!any(table$best)) return()
  if (min(ages) <= 0) {
    note("info", "The logarithmic trend needs ages above zero; the shifted logarithmic one does not.")
  }
  if (max(table$r_squared, na.rm = TRUE) < 0.25) {
    note("caution", prefix, "The pattern that these sites share follows age only weakly. ",
         "It may be sex, batch or cell mix rather than ageing.")
  }
}
