# How a regression's rows were sampled: weights, strata and PSUs, or clusters of related rows.
source("subgroups.R", local = TRUE)

# A list of `table`, the rows that count; `units`, each one's PSU, cluster or person; and for a
# survey, `design` and `weights`. A row that a model leaves out still has its PSU in the design.
sample_of <- function(table, weights, psu, survey_strata, lonely_psu, id, independent_rows, cluster = NULL) {
  person <- if (!independent_rows) na.omit(id_column(table, id))
  if (is.null(weights)) return(list(table = table, units = linked(table[c(person, cluster)])))
  table <- table[!rowSums(is.na(table[c(psu, survey_strata)])), , drop = FALSE]
  placed <- data.frame(unit = numbered(table[psu]) %||% linked(table[person]), w = table[[weights]])
  placed$stratum <- numbered(table[survey_strata]) %||% 1
  placed$w[is.na(placed$w)] <- 0
  if (nrow(unique(placed[-2])) < 2) refuse("The design has fewer than two PSUs. Check ", opt("psu"), ".")
  design <- survey::svydesign(~unit, strata = ~stratum, weights = ~w, nest = TRUE, data = placed)
  kept <- placed$w > 0
  if (!all(kept)) {
    note("dropped", counted(sum(!kept), "row(s) has/have no weight above zero, or lies/lie", of = nrow(table)),
         " outside the selection. Such rows are left out, and their PSUs stay in the design.")
  }
  list(table = table[kept, , drop = FALSE], units = numbered(placed[kept, -2]), design = design[kept, ],
       weights = placed$w[kept] / mean(placed$w[kept]), lonely_psu = lonely_psu)
}

# A number for each combination of the columns' values; NULL if there are no columns.
numbered <- function(columns) {
  if (!length(columns)) return(NULL)
  key <- do.call(paste, unname(lapply(columns, \(x) match(x, x))))
  match(key, unique(key))
}

is_survey <- function(sample) !is.null(sample$design)

# These take the names of some rows of the sample's table. Only a survey has weights.
places <- function(sample, rows) match(rows, rownames(sample$table))
weights_of <- function(sample, rows) sample$weights[places(sample, rows)]
units_of <- function(sample, rows) sample$units[places(sample, rows)]

# The covariance of the estimates that have these columns of influences, and its degrees of freedom.
# For a survey, svyrecvar() is what svyglm() and svycoxph() call on theirs.
sample_covariance <- function(sample, influence, rows) {
  if (is_survey(sample)) {
    design <- sample$design[places(sample, rows), ]
    df <- survey::degf(design)
  } else {
    totals <- rowsum(influence, units_of(sample, rows))
    if (nrow(totals) == length(rows)) return(list(matrix = crossprod(influence), df = Inf))
    df <- nrow(totals) - 1
  }
  if (df < 1) return(list(matrix = NA * crossprod(influence), df = NA_real_))
  if (!is_survey(sample)) return(list(matrix = nrow(totals) * cov(totals), df = df))
  if (sample$lonely_psu == "fail" && any(design$fpc$sampsize == 1)) {
    refuse("Some strata have only one PSU, which shows no variance. Merge strata, or give ",
           opt("lonely_psu"), ", such as adjust.", option = "lonely_psu")
  }
  before <- options(survey.lonely.psu = sample$lonely_psu)
  on.exit(options(before))
  list(matrix = survey::svyrecvar(influence, design$cluster, design$strata, design$fpc), df = df)
}

# A tidy table with design-based errors.
survey_tidy <- function(sample, estimate, influence, rows, label) {
  found <- sample_covariance(sample, influence, rows)
  if (is.na(found$df)) {
    refuse("For ", label, ", no stratum has rows in two PSUs, so there is no error to estimate. Check ",
           opt("psu"), " and ", opt("survey_strata"), ", or merge subgroups.")
  }
  data.frame(tidy(estimate, sqrt(diag(found$matrix)), found$df), df = found$df)
}
