# A paper's Table 1, by mean(), sd(), quantile() and table(), or by the survey package.
source("validation.R", local = TRUE)

pb_table_one <- function(table, columns, categorical = NULL, skewed = NULL, by = NULL, weights = NULL,
                         id = NULL, age = NULL, min_count = 5, as_published = FALSE) {
  people <- described_people(table, by, weights, id %||% "id", age)
  w <- if (!is.null(weights)) people[[weights]]
  group <- if (!is.null(by)) as_labelled_factor(people[[by]], by)
  members <- c(list(rep(TRUE, nrow(people))), lapply(levels(group), \(level) group == level))
  groups <- data.frame(group = c(NA_character_, levels(group)), n = vapply(members, sum, 0L))
  if (min(groups$n) < min_count) {
    refuse(if (nrow(people) >= min_count) paste0("A group of '", by, "'") else "The table",
           " has fewer than ", min_count, " people, whom its cells could identify. ",
           "Merge groups, or lower ", opt("min_count"), ".", option = "min_count")
  }
  found <- stack_rows(lapply(columns, function(name) {
    x <- people[[name]]
    coded <- name %in% categorical || !is.numeric(x) || all(x %in% c(0, 1, NA))
    is_counted <- coded && !all(is.na(x)) && !name %in% skewed
    cells <- if (is_counted) level_counts(x, name, members, w, min_count) else summaries(x, members, w, min_count)
    data.frame(variable = name, cells[1], group = groups$group, cells[-1])
  }))
  if (anyNA(found$n)) {
    note("info", "Cells of fewer than ", min_count, " people are withheld, and so are those that would give them away.")
  }
  list(tables = list(characteristics = found, groups = groups))
}

# A row for each person who has a group and a weight.
described_people <- function(table, by, weights, id, age) {
  if (id %in% names(table)) {
    aged <- isTRUE(age %in% names(table))
    if (aged) table <- table[order(table[[age]]), , drop = FALSE]
    later <- duplicated(table[[id]], incomparables = NA)
    if (any(later)) {
      note("dropped", counted(sum(later), "row(s) repeats/repeat", of = nrow(table)), " a person, so each person's ",
           if (aged) "youngest" else "first", " row is described.")
    }
    table <- table[!later, , drop = FALSE]
  }
  for (name in c(by, weights)) {
    kept <- !is.na(table[[name]])
    if (identical(name, weights)) kept <- kept & table[[name]] > 0
    if (!all(kept)) {
      note("dropped", counted(sum(!kept), "person/people is/are", of = nrow(table)), " left out, since they have no '",
           name, "'.")
    }
    table <- table[kept, , drop = FALSE]
  }
  table
}

no_statistics <- c(mean = NA_real_, sd = NA, median = NA, q1 = NA, q3 = NA)

summaries <- function(x, members, w, least) {
  used <- lapply(members, \(chosen) chosen & !is.na(x))
  n <- vapply(used, sum, 0)
  hidden <- withheld(rbind(n), least)[1, ]
  found <- t(mapply(\(one, hide) if (hide || !any(one)) no_statistics else statistics(x[one], w[one]), used, hidden))
  # Enough people must lie beyond each quartile, which is somebody's own value.
  found[n < 4 * least, c("median", "q1", "q3")] <- NA
  n[hidden] <- NA
  data.frame(level = NA_character_, n, missing = vapply(members, sum, 0) - n, percent = NA_real_, found)
}

statistics <- function(x, w) {
  shares <- c(0.5, 0.25, 0.75)
  found <- if (is.null(w) || length(x) == 1) {
    c(mean(x), sd(x), quantile(x, shares))
  } else {
    design <- survey::svydesign(~1, weights = ~w, data = data.frame(x, w))
    c(coef(survey::svymean(~x, design)), sqrt(coef(survey::svyvar(~x, design))),
      coef(survey::svyquantile(~x, design, shares, ci = FALSE)))
  }
  setNames(found, names(no_statistics))
}

level_counts <- function(x, name, members, w, least) {
  x <- as_labelled_factor(x, name)
  rare <- c(table(x)) < least
  if (sum(rare) > 1) { # their names could be people's
    x <- factor(ifelse(rare[x], "(rare levels)", as.character(x)), c(levels(x)[!rare], "(rare levels)"))
    note("changed", count(sum(rare)), " rare levels of '", name, "' are counted together.")
  }
  if (is.null(w)) w <- rep(1, length(x))
  n <- do.call(cbind, lapply(members, \(chosen) as.numeric(table(x[chosen]))))
  percent <- do.call(cbind, lapply(members, \(chosen) 100 * proportions(tapply(w[chosen], x[chosen], sum, default = 0))))
  hidden <- withheld(n, least)
  n[hidden] <- percent[hidden] <- NA
  data.frame(level = rep(levels(x), each = length(members)), n = c(t(n)),
             missing = vapply(members, \(chosen) sum(is.na(x[chosen])), 0), percent = c(t(percent)),
             as.list(no_statistics))
}

# The small cells, and the next smallest of each row and column until none can be worked out.
withheld <- function(counts, least) {
  widen <- function(line, hide) {
    shown <- which(!hide & line > 0)
    if (any(hide) && (sum(hide) == 1 || sum(line[hide]) < least)) hide[shown[which.min(line[shown])]] <- TRUE
    hide
  }
  hidden <- counts > 0 & counts < least
  repeat {
    before <- hidden
    for (i in seq_len(nrow(counts))) hidden[i, ] <- widen(counts[i, ], hidden[i, ])
    for (j in seq_len(ncol(counts))) hidden[, j] <- widen(counts[, j], hidden[, j])
    if (identical(hidden, before)) return(hidden)
  }
}
