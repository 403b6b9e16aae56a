# Checks each methylation sample: missing values, its profile, its sex and its identity.
#
# betas       a matrix of probes by samples
# reference   a data frame: probe, beta
# sex_probes  a data frame of probes on X and Y: probe, inactivated (1 if only an inactive X
#             methylates it)
# samples     a data frame: the samples' names, then any columns of people and of sex (female, male)
# files       a data frame of the files that `betas` was joined from: their counts of `samples` and,
#             for a file of one sample, of `probes`

source("common.R", local = TRUE)
source("likeness.R", local = TRUE)
source("probes.R", local = TRUE)

pb_qc <- function(betas, reference, sex_probes, samples = NULL, sample = NULL, id = NULL, sex = NULL,
                  min_correlation = 0.3, max_missing = 0.1, as_published = FALSE,
                  files = data.frame(samples = ncol(betas), probes = nrow(betas))) {
  n <- ncol(betas)
  from_sheet <- function(column) {
    if (!column %in% names(samples)[-1]) return(rep(NA_character_, n))
    as.character(samples[-1][[column]])[match(colnames(betas), samples[[1]])]
  }
  person <- from_sheet(id %||% "id")
  recorded <- from_sheet(sex %||% "sex")

  observed <- rowSums(!is.na(betas))
  if (!any(observed > 0)) refuse("The matrix holds no betas.")
  file <- rep(seq_len(nrow(files)), files$samples)
  measured_in <- vapply(split(seq_len(n), file), \(own) sum(rowSums(!is.na(betas[, own, drop = FALSE])) > 0), 0)
  missing <- 1 - colSums(!is.na(betas)) / pmax(ifelse(files$samples == 1, files$probes, measured_in), 1)[file]

  probes <- sort(unique(cut_suffix(rownames(betas)[observed >= n / 2])), method = "radix")
  snps <- probes[startsWith(probes, "rs")]
  x_probes <- intersect(probes, sex_probes$probe[sex_probes$inactivated == 1])
  panel <- setdiff(probes, c(snps, sex_probes$probe))
  if (length(panel) > 20000) panel <- panel[(0:19999 * as.double(length(panel))) %/% 20000 + 1]
  if (!length(c(panel, snps, x_probes))) refuse("No probe that can be checked has a beta in half of the samples.")
  take <- \(probes) select_probes(betas, probes)$betas
  general <- take(panel)

  typical <- reference$beta[match(panel, reference$probe)]
  r_reference <- vapply(seq_len(n), \(i) regress(general[, i], typical)[["r"]], 0)
  total <- rowSums(general, na.rm = TRUE)
  count <- rowSums(!is.na(general))
  count[count < 3] <- NA
  on_others <- vapply(seq_len(n), \(i) regress(general[, i], (total - general[, i]) / (count - 1)), c(r = 0, shift = 0))
  r_cohort <- on_others["r", ]
  shift <- on_others["shift", ]
  far <- \(distance, never, always) is_true(distance > min(always, max(never, 8 * median(distance, na.rm = TRUE))))
  unlike_reference <- is_true(r_reference < min_correlation) | compressed(general, typical)
  unlike_cohort <- far(1 - r_cohort, 0.05, 0.5) | far(shift, 0.1, 0.3)
  sound <- !unlike_reference & !unlike_cohort

  x <- apply(measured(take(x_probes), sound), 2, \(b) if (sum(!is.na(b)) >= 5) median(b, na.rm = TRUE) else NA_real_)
  x[!sound] <- NA
  predicted <- ifelse(x < 0.15, "male", ifelse(x > 0.25, "female", "unclear"))
  predicted[is.na(x)] <- "not checked"
  sex_checked <- predicted %in% c("male", "female") & !is.na(recorded)

  dna <- identities(compare_dna(measured(take(snps), sound), general, sound), person)

  faults <- cbind(
    "missing values" = missing > max_missing, "unlike the reference" = unlike_reference,
    "unlike the cohort" = unlike_cohort, "sex mismatch" = sex_checked & recorded != predicted,
    "duplicate" = dna$identity == "duplicate", "identity mismatch" = dna$identity == "mismatch",
    "too few probes to check" = is.na(r_reference) & is.na(r_cohort)
  )
  checked <- cbind(TRUE, !is.na(r_reference), !is.na(r_cohort), sex_checked, !is.na(dna$other),
                   !is.na(dna$own) & dna$identity != "not checked", TRUE)

  if (all(is.na(r_reference))) note("caution", "Too few probes are in the reference to compare the samples with it.")
  if (all(is.na(x))) note("caution", "Sex was not checked: it needs the X chromosome's probes.")
  if (dna$by == "not checked") {
    note("caution", "Identity was not checked: it needs the SNP probes, or more samples and probes.")
  }
  if (dna$by == "copies only") {
    note("caution", "These probes do not tell people apart, so only copies of a sample were looked for. ",
         "The SNP probes would find other duplicates, and swaps.")
  }
  unproven <- sum(!is.na(dna$own) & dna$identity == "not checked")
  if (unproven) {
    note("caution", counted(unproven, "sample(s) matches/match no other of its/their"),
         " own person, but the probes cannot show that the DNA differs. That raises no flag.")
  }
  if (nrow(dna$pairs) && !anyDuplicated(na.omit(person))) {
    note("caution", "Some samples have the same DNA, and are flagged as duplicates. If they are replicates, ",
         "name the sample sheet's column of people with ", opt("id"), ".")
  }

  list(
    tables = list(
      samples = data.frame(
        sample = colnames(betas), flags = apply(faults, 1, \(has) paste(names(which(has)), collapse = "; ")),
        predicted_sex = as.character(predicted), recorded_sex = recorded, identity = dna$identity,
        passed = as.integer(rowSums(faults) == 0), missing, r_reference, r_cohort, shift, x_methylation = x,
        own_similarity = dna$own, other_similarity = dna$other, row.names = NULL
      ),
      pairs = with(dna$pairs, data.frame(sample = colnames(betas)[first], other = colnames(betas)[second],
                                         similarity, declared)),
      checks = data.frame(flag = colnames(faults), checked = as.integer(colSums(checked)),
                          flagged = as.integer(colSums(faults)))
    ),
    summary = list(flagged = sum(rowSums(faults) > 0), identity_by = dna$by)
  )
}

is_true <- function(x) !is.na(x) & x

# The correlation, and how far the regression line lies from y = x at the worse end.
regress <- function(y, x) {
  both <- complete.cases(x, y)
  x <- x[both]
  y <- y[both]
  if (length(x) < 100 && !can_judge(x)) return(c(r = NA_real_, shift = NA_real_))
  varies <- min(sd(x), sd(y)) >= 1e-6
  slope <- if (varies) cov(x, y) / var(x) else 0
  c(r = if (varies) cor(x, y) else 0, shift = max(abs(mean(y) + slope * (range(x) - mean(x)) - range(x))))
}

row_sd <- function(betas) vapply(seq_len(nrow(betas)), \(i) sd(betas[i, ], na.rm = TRUE), 0)

# A probe with one value in every sample was filled in, and not measured.
measured <- function(betas, sound) betas[!is_true(row_sd(betas[, sound, drop = FALSE]) < 1e-6), , drop = FALSE]

# The best evidence that the probes give, and the similarity of every two samples by it.
compare_dna <- function(snps, general, sound) {
  similarity <- matrix(NA_real_, length(sound), length(sound))
  genotype <- (snps >= 0.3) + (snps > 0.7)
  called <- colSums(!is.na(genotype))
  homozygous <- pmin(colSums(genotype == 0, na.rm = TRUE), colSums(genotype == 2, na.rm = TRUE))
  use <- sound & called >= 40 & homozygous >= 0.1 * called
  if (sum(use) >= max(2, sum(sound) / 2)) {
    shared <- crossprod(!is.na(genotype[, use]))
    equal <- Reduce(`+`, lapply(0:2, \(call) crossprod(is_true(genotype[, use] == call))))
    similarity[use, use] <- ifelse(shared >= 40, equal / shared, NA)
    return(list(by = "SNP probes", similarity = similarity))
  }

  spread <- round(row_sd(general[, sound, drop = FALSE]), 10)
  variable <- which(spread >= 0.04 & rowSums(!is.na(general[, sound, drop = FALSE])) >= 0.9 * sum(sound))
  betas <- general[head(variable[order(-spread[variable])], 1000), , drop = FALSE]
  use <- sound & is_true(colMeans(is.na(betas)) <= 0.2)
  betas <- betas[is_true(row_sd(betas[, use, drop = FALSE]) > 0), use, drop = FALSE]
  if (nrow(betas) < 50 || ncol(betas) < 6) return(list(by = "not checked", similarity = similarity))

  # What many samples share is in the first components, so shrink those to the size of the next.
  z <- t(scale(t(betas)))
  z[is.na(z)] <- 0
  parts <- svd(z)
  cap <- max(parts$d[min(20, min(dim(z)) %/% 4) + 1], 1e-6 * parts$d[1])
  products <- crossprod(pmin(parts$d, cap) * t(parts$v))
  squared <- diag(products)
  distances <- outer(squared, squared, "+") - 2 * products
  closeness <- 1 - distances / (2 * median(squared))
  # Many copies of one sample are a component of their own, so they need not point the same way.
  centred <- replace(betas - rowMeans(betas, na.rm = TRUE), is.na(betas), 0)
  raw <- crossprod(centred)
  copies <- closeness >= 0.5 & (outer(diag(raw), diag(raw), "+") - 2 * raw) / nrow(betas) <= 0.04^2
  similarity[use, use] <- ifelse(copies, closeness, pmin(cov2cor(products), closeness))
  list(by = if (nrow(betas) >= 200) "methylation" else "copies only", similarity = similarity)
}

identities <- function(compared, person) {
  by <- compared$by
  similarity <- compared$similarity
  diag(similarity) <- NA
  declared <- is_true(outer(person, person, "=="))
  highest <- \(among) vapply(seq_along(person), \(i) {
    values <- na.omit(similarity[among[, i], i])
    if (length(values)) max(values) else NA_real_
  }, 0)
  own <- highest(declared)
  other <- highest(!declared)

  # Where many samples come near another person's without matching, people do not fall apart.
  if (by == "methylation") {
    near <- highest(!declared & is_true(similarity < 0.5))[!is.na(own) | !is.na(other)]
    if (mean(is_true(near >= 0.3)) > 0.1) by <- "copies only"
  }
  same <- is_true(similarity >= if (by == "methylation") 0.5 else 0.9)
  confirmed <- rowSums(same & declared) > 0
  # Methylation shows that DNA differs only where most of the sheet's replicates do match.
  decisive <- by == "SNP probes" || (by == "methylation" && sum(confirmed) >= 0.8 * sum(!is.na(own)))
  mismatch <- decisive & is_true(own < if (by == "SNP probes") 0.8 else 0.2)
  # Where only one of two is confirmed by its own person, the other is the stray.
  duplicate <- rowSums(same & !declared & outer(!confirmed, confirmed, "|")) > 0

  identity <- ifelse(is.na(own) & !is.na(other) & decisive, "unique", "not checked")
  identity[confirmed] <- "confirmed"
  identity[duplicate] <- "duplicate"
  identity[mismatch] <- "mismatch"
  at <- which(same & lower.tri(same), arr.ind = TRUE)
  pairs <- data.frame(first = at[, 2], second = at[, 1], similarity = similarity[at], declared = declared[at],
                      row.names = NULL)
  list(by = by, identity = identity, own = own, other = other, pairs = pairs)
}
