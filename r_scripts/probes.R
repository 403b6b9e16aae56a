# Finds probes in a beta matrix whose IDs may have EPICv2's or MSA's suffixes.

# A row for each of `probes`: the mean of its replicates, or NA where the matrix lacks it.
select_probes <- function(betas, probes) {
  given <- as.character(rownames(betas))
  ids <- ifelse(given %in% probes, given, sub("_[TB][CON][0-9]{2,3}$", "", given))
  first <- match(probes, ids)
  selected <- unname(betas[first, , drop = FALSE])
  replicated <- ids %in% intersect(ids[duplicated(ids)], probes)
  groups <- split(which(replicated), match(ids[replicated], probes))
  means <- lapply(groups, \(rows) colMeans(betas[rows, , drop = FALSE], na.rm = TRUE))
  if (length(groups)) selected[as.integer(names(groups)), ] <- do.call(rbind, means)
  list(betas = selected, absent = is.na(first), suffixed = any(ids != given & ids %in% probes))
}
