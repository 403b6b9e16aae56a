# Finds probes in a beta matrix whose IDs may have EPICv2's or MSA's suffixes, averages them,
# and normalises them.

cut_suffix <- function(ids) sub("_[TB][CON][0-9]{2,3}$", "", ids, perl = TRUE)

# Whether a probe is there both with and without a suffix, as from EPICv2 and EPIC.
mixes_arrays <- function(ids) any(cut_suffix(ids) != ids & cut_suffix(ids) %in% ids)

# A row for each of `probes`: the mean of its replicates, or NA where the matrix lacks it.
# A probe with a suffix takes its own row, and any that has its stem alone.
select_probes <- function(betas, probes) {
  given <- as.character(rownames(betas))
  stems <- cut_suffix(given)
  selected <- rows_named(betas, stems, probes)
  absent <- !probes %in% stems
  exact <- probes != cut_suffix(probes)
  if (any(exact)) {
    plain <- merge(data.frame(id = cut_suffix(probes[exact]), probe = probes[exact]),
                   data.frame(id = given, row = seq_along(given)))
    own <- which(given %in% probes[exact])
    ids <- c(given[own], plain$probe)
    selected[exact, ] <- rows_named(betas[c(own, plain$row), , drop = FALSE], ids, probes[exact])
    absent[exact] <- !probes[exact] %in% ids
  }
  list(betas = selected, absent = absent, suffixed = any(stems != given & stems %in% probes))
}

rows_named <- function(betas, ids, probes) {
  selected <- unname(betas[match(probes, ids), , drop = FALSE])
  replicated <- ids %in% intersect(ids[duplicated(ids)], probes)
  if (any(replicated)) {
    rows <- match(ids[replicated], probes)
    add_up <- \(values) rowsum(values, rows, na.rm = TRUE)
    selected[sort(unique(rows)), ] <- exact_means(betas[replicated, , drop = FALSE], add_up)
  }
  selected
}

# The means of the observed betas, over whatever `add_up` adds up.
#
# On rounded betas the last bit of a mean makes or breaks a tie, and in mean() that bit can depend
# on the order of the values and on the processor. This is what mean() gives on x86 wherever its
# sums lose nothing: the exact mean, rounded to 64 bits and then to 53.
exact_means <- function(betas, add_up = \(values) rowSums(values, na.rm = TRUE),
                        n = add_up(1L - is.na(betas))) {
  coarse <- (betas + 1.5 * 2^22) - 1.5 * 2^22 # multiples of 2^-30, so both parts sum exactly
  high <- add_up(coarse)
  low <- add_up(betas - coarse)
  rough <- (high + low) / n
  scaled <- rough * (2^27 + 1)
  head <- scaled - (scaled - rough) # the first 26 bits, so both products below are exact
  rest <- (((high - head * n) + low) - (rough - head) * n) / n
  neighbour <- rough + sign(rest) * abs(rough) * (2^-53 + 2^-105)
  step <- pmax(abs(neighbour - rough) / 2^11, .Machine$double.xmin)
  rough + round(rest / step) * step
}

# As preprocessCore::normalize.quantiles.use.target(), but ranking only `values` among `betas`.
to_quantiles <- function(values, betas, target) {
  sorted <- sort.int(betas, method = "radix")
  rank <- (findInterval(values, sorted, left.open = TRUE) + findInterval(values, sorted) + 1) / 2
  position <- 1 + (length(target) - 1) * (rank - 1) / max(length(sorted) - 1, 1)
  below <- floor(position)
  share <- position - below
  (1 - share) * target[below] + share * target[pmin(below + 1, length(target))]
}
