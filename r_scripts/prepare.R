# Raw repeated biomarkers to a panel of z-scores that all rise with age.
source("common.R", local = TRUE)

pb_prepare <- function(table, people = NULL, id = "id", time = "years", time_unit = "years",
                       biomarkers = NULL, biomarker = NULL, value = NULL, sex = NULL, age = NULL,
                       log = NULL, log1p = NULL, reverse = NULL, keep_direction = NULL,
                       outlier_sd = 5, visit_effects = NULL, standardise = "first",
                       reference_ages = NULL, min_per_sex = 0, keep_repeats = FALSE,
                       as_published = FALSE) {
  needs_age <- !is.null(reference_ages) || !is.null(visit_effects)
  visits <- describe_visits(table, people, id, time, time_unit, sex, if (needs_age) age)
  if (!is.null(visit_effects)) visits$visit <- table[[visit_effects]]
  if (is.null(biomarkers)) biomarkers <- unique(na.omit(as.character(table[[biomarker]])))
  sexes <- levels(as_factor(visits$sex))

  prepare_one <- function(name) {
    visits$value <- if (is.null(biomarker)) table[[name]] else
      ifelse(table[[biomarker]] %in% name, table[[value]], NA)
    measured <- visits[!is.na(visits$value), ]
    valid <- complete <- na.omit(measured)
    if (!keep_repeats && anyDuplicated(complete[c("id", "years")])) {
      refuse("Someone has two values of '", name, "' at one time. See --keep-repeats.")
    }
    if (name %in% log) valid <- transform(subset(complete, value > 0), value = base::log(value))
    if (name %in% log1p) valid <- transform(subset(complete, value > -1), value = base::log1p(value))
    distance <- ave(valid$value, valid$sex, FUN = \(x) abs(x - mean(x)) / sd(x))
    rows <- valid[is.na(distance) | outlier_sd == 0 | distance <= outlier_sd, ]

    times <- unique(rows[c("id", "sex", "years")])
    twice <- base::table(factor(unique(times[duplicated(times$id), c("id", "sex")])$sex, sexes))
    count <- data.frame(
      biomarker = name, measured = nrow(measured), incomplete = nrow(measured) - nrow(complete),
      outside_domain = nrow(complete) - nrow(valid), outliers = nrow(valid) - nrow(rows),
      kept = nrow(rows), measured_twice = sum(twice),
      included = min_per_sex == 0 || all(twice > min_per_sex),
      change_per_year = NA_real_, std_error = NA_real_
    )
    if (!count$included) return(list(count = count))
    if (!nrow(rows)) refuse("Biomarker '", name, "' has no usable value. Leave it out.")

    if (!is.null(visit_effects)) rows$value <- rows$value - visit_coefficients(rows, name)
    reference <- reference_moments(rows, name, standardise, reference_ages)
    own <- reference[match(rows$sex, reference$sex), ]
    rows$value <- (rows$value - own$mean) / own$sd * if (name %in% reverse) -1 else 1
    if (sum(twice) >= 2) count[c("change_per_year", "std_error")] <- change_within_people(rows)
    panel <- data.frame(id = rows$id, biomarker = name, years = rows$years, value = rows$value)
    list(panel = panel, count = count, reference = reference)
  }

  prepared <- lapply(biomarkers, prepare_one)
  gather <- function(part) stack_rows(lapply(prepared, `[[`, part))
  counts <- gather("count")
  if (!any(counts$included)) {
    refuse("No biomarker was measured twice on more than ", min_per_sex,
           " people of each sex. Lower --min-per-sex.")
  }
  check_directions(counts, reverse, keep_direction)
  note_losses(counts)
  panel <- gather("panel")
  if (is.null(reference_ages) && max(tapply(panel$years, panel$biomarker, min)) > max(panel$years) / 20) {
    message("Some biomarkers were first measured well after baseline. Without --reference-ages ",
            "their zero lies at a later age, which flattens the slopes.")
  }
  list(
    tables = list(panel = panel, biomarkers = counts, reference = gather("reference")),
    summary = list(rows = nrow(panel), participants = length(unique(panel$id)))
  )
}

describe_visits <- function(table, people, id, time, time_unit, sex, age) {
  ids <- as.character(table[[id]])
  if (inherits(table[[time]], "Date")) time_unit <- "days"
  in_a_year <- c(years = 1, months = 12, weeks = 365.25 / 7, days = 365.25)[[time_unit]]
  elapsed <- ave(as.numeric(table[[time]]), ids, FUN = \(t) t - sort(t)[1])
  visits <- data.frame(id = ids, years = elapsed / in_a_year, sex = "all")

  about <- if (is.null(people)) table else people
  if (!is.null(people)) visits$id[!ids %in% people[[id]]] <- NA
  lowest <- function(column) {
    by_value <- about[order(about[[column]]), ]
    by_value[[column]][match(ids, by_value[[id]])]
  }
  if (!is.null(sex)) visits$sex <- lowest(sex)
  if (!is.null(age)) {
    at_visit <- is.null(people) && any(table[[age]] != lowest(age), na.rm = TRUE)
    visits$age <- if (at_visit) table[[age]] else lowest(age) + visits$years
    if (is.null(people) && age == time) visits$age <- table[[age]] / in_a_year
  }
  visits
}

visit_coefficients <- function(rows, name) {
  rows <- transform(rows, visit = as_factor(visit), sex = as_factor(sex), age = age - mean(age))
  curve <- if (nlevels(rows$sex) > 1) "(age + I(age^2)) * sex" else "age + I(age^2)"
  fit <- lm(reformulate(c(if (nlevels(rows$visit) > 1) "visit", curve), "value"), rows)
  if (anyNA(coef(fit))) {
    refuse("For '", name, "', the effects of visit and age cannot be told apart, as when ",
           "everyone is the same age. Leave out --visit-effects.")
  }
  unname(c(0, coef(fit)[startsWith(names(coef(fit)), "visit")]))[rows$visit]
}

reference_moments <- function(rows, name, standardise, ages) {
  chosen <- if (!is.null(ages)) {
    rows$age >= ages[1] & rows$age <= ages[2]
  } else {
    standardise == "all" | rows$years == ave(rows$years, rows$id, FUN = min)
  }
  values <- split(rows$value[chosen], as_factor(rows$sex)[chosen])
  if (any(lengths(lapply(values, unique)) < 2)) {
    refuse("Biomarker '", name, "' cannot be z-scored: its reference values are fewer than two, ",
           "or all equal. Change --standardise or --reference-ages, or leave it out.")
  }
  data.frame(biomarker = name, sex = names(values), n = lengths(values),
             mean = sapply(values, mean), sd = sapply(values, sd))
}

# The slope on years within people, and its standard error clustered on them.
change_within_people <- function(rows) {
  t <- rows$years - ave(rows$years, rows$id)
  fit <- lm(I(rows$value - ave(rows$value, rows$id)) ~ 0 + t)
  c(coef(fit), sqrt(sum(rowsum(t * resid(fit), rows$id)^2)) / sum(t^2))
}

check_directions <- function(counts, reverse, keep_direction) {
  falling <- setdiff(subset(counts, change_per_year < -3 * std_error)$biomarker, keep_direction)
  if (length(unnamed <- setdiff(falling, reverse))) {
    refuse("These biomarkers clearly fall over time, and would cancel those that rise: ",
           toString(sQuote(unnamed, FALSE)),
           ". Give each as --reverse or, to use it as it is, as --keep-direction.")
  }
  if (length(falling)) {
    message("Reversed as asked, although they clearly rise over time: ",
            toString(sQuote(falling, FALSE)), ".")
  }
}

note_losses <- function(counts) {
  lost <- colSums(counts[c("incomplete", "outside_domain", "outliers")])
  if (any(lost > 0)) {
    message("Measurements dropped: ", lost[1], " without a time, sex, age or visit; ", lost[2],
            " without a logarithm; ", lost[3], " outliers.")
  }
  if (!all(counts$included)) {
    message("Left out, as too few people were measured twice: ",
            toString(sQuote(counts$biomarker[!counts$included], FALSE)), ".")
  }
}
