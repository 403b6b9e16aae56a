# Raw repeated biomarkers to a panel of z-scores that all rise with age.
source("common.R", local = TRUE)

in_a_year <- c(years = 1, months = 12, weeks = 365.25 / 7, days = 365.25)

pb_prepare <- function(table, people = NULL, id = "id", time = "years", time_unit = "years",
                       biomarkers = NULL, biomarker = NULL, value = NULL, sex = NULL, age = NULL,
                       log = NULL, log1p = NULL, reverse = NULL, keep_direction = NULL,
                       outlier_sd = 5, visit_effects = NULL, keep_visit_effects = NULL,
                       standardise = "shared",
                       reference_ages = if (as_published && missing(standardise)) c(40, 50),
                       min_per_sex = 0, keep_repeats = FALSE, as_published = FALSE) {
  needs_age <- !is.null(reference_ages) || !is.null(visit_effects)
  visits <- describe_visits(table, people, id, time, time_unit, sex, age)
  if (!is.null(visit_effects)) visits$visit <- table[[visit_effects]]
  if (is.null(biomarkers)) biomarkers <- unique(na.omit(as.character(table[[biomarker]])))
  sexes <- levels(as_factor(visits$sex))

  clean <- function(name) {
    visits$value <- if (is.null(biomarker)) table[[name]] else
      ifelse(table[[biomarker]] %in% name, table[[value]], NA)
    measured <- visits[!is.na(visits$value), ]
    valid <- complete <- measured[complete.cases(measured[needs_age | names(measured) != "age"]), ]
    if (!keep_repeats && anyDuplicated(complete[c("id", "years")])) {
      refuse("Someone has two values of '", name, "' at one time. See ", opt("keep_repeats"), ".")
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

    correction <- if (!is.null(visit_effects) && !name %in% keep_visit_effects) visit_model(rows, name, as_published)
    rows$value <- rows$value - correction$by_row %||% 0
    list(rows = transform(rows, biomarker = name), count = count, correction = correction)
  }

  cleaned <- lapply(biomarkers, clean)
  counts <- stack_rows(lapply(cleaned, `[[`, "count"))
  if (!any(counts$included)) {
    refuse("No biomarker was measured twice on more than ", counted(min_per_sex, "person/people"),
           " of each sex. Lower ", opt("min_per_sex"), ".")
  }
  kept <- lapply(cleaned[counts$included], `[[`, "rows")
  reference <- choose_reference(stack_rows(kept), standardise, reference_ages)
  moments <- lapply(kept, reference_moments, reference)
  panel <- stack_rows(Map(function(rows, moments) {
    own <- moments[match(rows$sex, moments$sex), ]
    rows$spread <- own$sd * ifelse(rows$biomarker %in% reverse, -1, 1)
    rows$value <- (rows$value - own$mean) / rows$spread
    rows[c("id", "biomarker", "years", "value", "spread")]
  }, kept, moments))
  for (k in which(counts$included & counts$measured_twice >= 2)) {
    counts[k, c("change_per_year", "std_error")] <-
      change_within_people(panel[panel$biomarker == biomarkers[k], ], cleaned[[k]]$correction)
  }
  check_directions(counts, reverse, keep_direction)
  note_losses(counts)
  people <- unique(na.omit(visits$id))
  if (lost <- sum(!people %in% panel$id)) {
    note("dropped", "Left out, as they have no usable measurement: ", lost, " of ", length(people), " people.")
  }
  list(
    tables = list(panel = panel[names(panel) != "spread"], biomarkers = counts, reference = stack_rows(moments)),
    summary = list(rows = nrow(panel), participants = length(unique(panel$id)))
  )
}

describe_visits <- function(table, people, id, time, time_unit, sex, age) {
  ids <- as.character(table[[id]])
  if (inherits(table[[time]], "Date")) time_unit <- "days"
  elapsed <- ave(as.numeric(table[[time]]), ids, FUN = \(t) t - sort(t)[1])
  visits <- data.frame(id = ids, years = elapsed / in_a_year[[time_unit]], sex = "all", age = NA_real_)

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
    if (is.null(people) && age == time) visits$age <- table[[age]] / in_a_year[[time_unit]]
  }
  visits
}

# Each row's visit effect, and each row's part in the error of a weighted sum of those.
visit_model <- function(rows, name, as_published) {
  rows <- transform(rows, visit = as_factor(visit), sex = as_factor(sex), age = age - mean(age))
  curve <- if (nlevels(rows$sex) > 1) "(age + I(age^2)) * sex" else "age + I(age^2)"
  fit <- lm(reformulate(c(if (nlevels(rows$visit) > 1) "visit", curve), "value"), rows)
  is_narrow <- sd(rows$age - ave(rows$age, rows$visit)) < max(rows$years) / 20 && !as_published
  if (is_narrow || anyNA(coef(fit))) {
    refuse("For '", name, "', the effects of visit and age cannot be told apart, as when ",
           "everyone is about the same age. Leave out ", opt("visit_effects"), ".")
  }
  x <- model.matrix(fit)
  visits <- x * rep(startsWith(colnames(x), "visit"), each = nrow(x))
  list(by_row = drop(unname(visits %*% coef(fit))),
       influence = \(weights) drop(x %*% chol2inv(qr.R(fit$qr)) %*% crossprod(visits, weights)) * resid(fit))
}

# The model has one intercept, so every biomarker's zero must lie at the same age.
choose_reference <- function(rows, standardise, ages) {
  reference <- \(basis, window = c(NA_real_, NA)) list(basis = basis, lower = window[1], upper = window[2])
  if (!is.null(ages)) return(reference("age", as.numeric(ages)))
  starts <- colMeans(tapply(rows$years, rows[c("id", "biomarker")], min), na.rm = TRUE)
  late <- names(which(starts - min(starts) > max(rows$years) / 20))
  if (standardise != "shared") {
    if (length(late)) {
      note("caution", "Some biomarkers start well after others, so their zero lies at a later age, which ",
           "flattens the slopes. The default, ", opt("standardise"), " shared, avoids that.")
    }
    return(reference(standardise))
  }
  if (!length(late)) return(reference("first"))
  words <- c(age = "ages", years = "years since baseline")
  for (basis in names(words)) {
    if (is.null(window <- shared_window(rows, rows[[basis]]))) next
    note("info", "Some biomarkers start well after others, so all were z-scored against the ",
         words[[basis]], " that they share: ", window[1], " to ", window[2], ".")
    return(reference(basis, window))
  }
  aged <- !all(is.na(rows$age))
  refuse("These biomarkers start well after others: ", toString(sQuote(late, FALSE)), ". No ",
         if (aged) "age" else "visit", " is shared by all, and z-scores from different ages would ",
         "flatten the slopes. ", if (aged) "Keep" else paste0("Give ", opt("age"), ", keep"),
         " only biomarkers that overlap, or accept that with ", opt("standardise"), " first.")
}

# Of the windows of x between round numbers, the one with the least 1 / n + (lag / follow-up)^2.
# n is the fewest values that a biomarker has in a sex, and lag the range of the biomarkers' means.
shared_window <- function(rows, x) {
  known <- lapply(split(x, rows$biomarker), sort)
  if (!all(lengths(known)) || max(sapply(known, min)) > min(sapply(known, max))) return(NULL)
  ends <- range(x, na.rm = TRUE)
  power <- floor(log10((if (diff(ends) > 0) diff(ends) else 1) / 20))
  edges <- floor(ends[1] / 10^power):ceiling(ends[2] / 10^power) * 10^max(power, 0) / 10^max(-power, 0)
  if (length(edges) < 2) return(NULL)
  pairs <- combn(length(edges), 2)
  total <- function(values, of = rep(1, length(values))) {
    sums <- c(0, cumsum(of))
    sums[1 + findInterval(edges, values)[pairs[2, ]]] -
      sums[1 + findInterval(edges, values, left.open = TRUE)[pairs[1, ]]]
  }
  groups <- lapply(split(x, rows[c("biomarker", "sex")], drop = TRUE), sort)
  n <- do.call(pmin, unname(lapply(groups, total)))
  means <- unname(lapply(known, \(values) total(values, values) / total(values)))
  lag <- (do.call(pmax, means) - do.call(pmin, means)) / max(rows$years)
  error <- ifelse(n >= 2 & lag <= 1 / 4, round(1 / n + lag^2, 10), NA)
  if (!all(is.na(error))) edges[pairs[, order(error, pairs[2, ] - pairs[1, ])[1]]]
}

reference_moments <- function(rows, reference) {
  name <- rows$biomarker[1]
  chosen <- which(switch(reference$basis,
    all = rep(TRUE, nrow(rows)),
    first = rows$years == ave(rows$years, rows$id, FUN = min),
    rows[[reference$basis]] >= reference$lower & rows[[reference$basis]] <= reference$upper
  ))
  values <- split(rows$value[chosen], as_factor(rows$sex)[chosen])
  if (any(lengths(lapply(values, unique)) < 2)) {
    refuse("Biomarker '", name, "' cannot be z-scored: its reference values are fewer than two, ",
           "or all equal. Change ", opt("standardise"), " or ", opt("reference_ages"), ", or leave it out.")
  }
  data.frame(biomarker = name, sex = names(values), n = lengths(values),
             mean = sapply(values, mean), sd = sapply(values, sd), reference)
}

# The slope on years within people, and its standard error clustered on them.
change_within_people <- function(rows, correction) {
  t <- rows$years - ave(rows$years, rows$id)
  fit <- lm(I(rows$value - ave(rows$value, rows$id)) ~ 0 + t)
  by_row <- t * resid(fit) - if (is.null(correction)) 0 else correction$influence(t / rows$spread)
  c(coef(fit), sqrt(sum(rowsum(by_row, rows$id)^2)) / sum(t^2))
}

check_directions <- function(counts, reverse, keep_direction) {
  falling <- setdiff(subset(counts, change_per_year < -3 * std_error)$biomarker, keep_direction)
  if (length(unnamed <- setdiff(falling, reverse))) {
    refuse("These biomarkers clearly fall over time, and would cancel those that rise: ",
           toString(sQuote(unnamed, FALSE)),
           ". Give each as ", opt("reverse"), " or, to use it as it is, as ", opt("keep_direction"), ".")
  }
  if (length(falling)) {
    note("caution", "Reversed as asked, although they clearly rise over time: ",
         toString(sQuote(falling, FALSE)), ".")
  }
}

note_losses <- function(counts) {
  lost <- colSums(counts[c("incomplete", "outside_domain", "outliers")])
  if (any(lost > 0)) {
    note("dropped", "Measurements dropped: ", lost[1], " without a time, sex, age or visit; ", lost[2],
         " without a logarithm; ", lost[3], " outliers.")
  }
  if (!all(counts$included)) {
    note("dropped", "Left out, as too few people were measured twice: ",
         toString(sQuote(counts$biomarker[!counts$included], FALSE)), ".")
  }
}
