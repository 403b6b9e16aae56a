# Slopes to a Pace of Aging, within each sex:
#   ratio = slope / mean slope,  pace = 1 + (ratio - 1) * b_ratio / (follow_up * b_age)
source("common.R", local = TRUE)

pb_scale <- function(slopes, people, id = "id", sex = NULL, age = NULL, event = NULL,
                     event_value = NULL, event_time = NULL, follow_up = if (as_published) 30,
                     min_share = 0.75, as_published = FALSE) {
  if (!is.null(age)) people <- people[order(people[[age]]), ]  # of several rows, the baseline
  row <- match(slopes$id, people[[id]])
  column <- function(name, otherwise = NA_real_) if (is.null(name)) otherwise else people[[name]][row]
  everyone <- data.frame(
    id = as.character(slopes$id), ratio = NA_real_, pace = NA_real_, slope = slopes$slope,
    sex = column(sex, "all"), age = column(age), group = NA_character_, status = "ok",
    time = column(event_time), died = column(event) == if (is.null(event_value)) 1 else event_value,
    std_error = if (is.null(slopes$std_error)) 0 else replace(slopes$std_error, is.na(slopes$std_error), 0)
  )
  if (all(c("repeated", "biomarkers") %in% names(slopes))) {
    needed <- ceiling(min_share * max(slopes$biomarkers) - 1e-9)
    everyone$status[slopes$repeated < needed] <- paste("fewer than", needed, "biomarkers measured twice")
  } else {
    note("caution", "The slopes do not count repeated biomarkers, so ", opt("min_share"), " excludes nobody.")
  }
  everyone$status[is.na(everyone$sex)] <- "no sex"
  everyone$status[is.na(row)] <- "not in the table of people"
  everyone$status[is.na(everyone$slope)] <- "no slope"
  eligible <- everyone$status == "ok"
  if (sum(eligible) < 2) {
    refuse("Only ", counted(sum(eligible), "person/people has/have", of = nrow(everyone)),
           " a slope, a sex and enough repeated biomarkers. Lower ", opt("min_share"), ".", option = "min_share")
  }
  by_span <- is.null(follow_up) && !is.null(event)
  if (by_span) follow_up <- median(slopes$span[eligible])

  sexes <- as_factor(everyone$sex[eligible])
  scaled <- lapply(split(everyone[eligible, ], sexes), scale_one_sex, if (!is.null(event)) follow_up,
                   as_published)
  everyone[eligible, ] <- unsplit(lapply(scaled, `[[`, "group"), sexes)
  by_sex <- stack_rows(lapply(scaled, \(one) describe_sex(one$group)))
  explain_gaps(everyone, by_sex, if (is.null(event)) "ratio" else "pace")
  if (by_span && abs(follow_up / 30 - 1) > 0.1) {
    note("info", sprintf("The pace is scaled over %.3g years, the median span of the visits. ", follow_up),
         sprintf("Over the paper's 30, its SD would be %.2g times this.", follow_up / 30))
  }

  z <- c(scale(everyone$slope[eligible]))
  everyone$group[eligible] <- ifelse(z < -0.5, "slower", ifelse(z > 0.5, "faster", "average"))
  list(
    tables = list(
      participants = everyone[c("id", "ratio", "pace", "slope", "sex", "age", "group", "status")],
      gompertz = stack_rows(c(list(no_gompertz), lapply(scaled, `[[`, "models"))),
      sexes = by_sex,
      survival = survival_by_group(everyone)
    ),
    summary = list(eligible = sum(eligible), follow_up = follow_up)
  )
}

scale_one_sex <- function(group, follow_up, as_published) {
  models <- NULL
  with_status <- function(reason) list(group = transform(group, status = reason), models = models)
  # Predicted slopes are shrunken, so their errors are added back to their spread.
  error <- sqrt((var(group$slope) + mean(group$std_error^2)) / nrow(group))
  if (!isTRUE(mean(group$slope) > 1.96 * error)) {
    return(with_status("the mean slope is not clearly above zero"))
  }
  group$ratio <- group$slope / mean(group$slope)
  if (is.null(follow_up)) return(with_status("ok"))

  followed <- subset(group, time > 0 & !is.na(died) & !is.na(age))
  if (nrow(followed) < nrow(group)) {
    note("dropped", "Sex '", group$sex[1], "': the Gompertz models omit ", nrow(group) - nrow(followed),
         " of ", nrow(group), " people, for lack of an age or follow-up.")
  }
  if (sum(followed$died) < 5) return(with_status("fewer than 5 deaths"))
  if (20 * sd(followed$age) < follow_up) return(with_status("everyone has nearly the same baseline age"))
  if (sd(followed$ratio) < 1e-6) return(with_status("everyone has the same slope"))
  models <- cbind(rbind(gompertz(followed, "age"), gompertz(followed, "ratio")), adjusted(followed))
  b <- models$estimate
  clear <- b > 1.96 * models$std_error
  if (!clear[1]) return(with_status("mortality does not clearly rise with age"))
  if (b[2] <= 0) return(with_status("mortality does not rise with the ratio"))
  if (!clear[2]) {
    if (!as_published) return(with_status("mortality does not clearly rise with the ratio"))
    note("caution", "Sex '", group$sex[1], "': the ratio's hazard is uncertain, and so is the spread of the pace.")
  } else if (!isTRUE(models$adjusted_estimate[2] > 1.96 * models$adjusted_std_error[2])) {
    note("caution", "Sex '", group$sex[1], "': at a given age, mortality does not clearly rise with the ratio. ",
         "The spread of the pace may only reflect that older people have steeper slopes.")
  }
  group$pace <- 1 + (group$ratio - 1) * b[2] / (follow_up * b[1])
  with_status("ok")
}

# optim() stops short on raw days and years, so both are rescaled, and the fits are scaled back.
fit_rescaled <- function(followed, terms) {
  rescaled <- data.frame(time = followed$time / max(followed$time), died = followed$died,
                         scale(followed[terms]))
  flexsurv::flexsurvreg(
    reformulate(terms, quote(survival::Surv(time, died))), data = rescaled, dist = "gompertz",
    control = list(reltol = 1e-16, maxit = 10000)
  )
}

adjusted <- function(followed) {
  terms <- c("age", "ratio")
  b <- if (abs(cor(followed$age, followed$ratio)) > 1 - 1e-6) matrix(NA_real_, 2, 2) else
    fit_rescaled(followed, terms)$res[terms, c("est", "se")] / sapply(followed[terms], sd)
  data.frame(adjusted_estimate = b[, 1], adjusted_std_error = b[, 2], row.names = NULL)
}

gompertz <- function(followed, term) {
  x <- followed[[term]]
  longest <- max(followed$time)
  fit <- fit_rescaled(followed, term)
  b <- fit$res[term, c("est", "se")] / sd(x)
  data.frame(
    sex = followed$sex[1], term = term, estimate = b[[1]], std_error = b[[2]],
    shape = fit$res["shape", "est"] / longest,
    log_rate = log(fit$res["rate", "est"] / longest) - b[[1]] * mean(x),
    log_likelihood = fit$loglik - fit$events * log(longest), n = fit$N, deaths = fit$events
  )
}

no_gompertz <- data.frame(
  sex = "", term = "", estimate = 0, std_error = 0, shape = 0, log_rate = 0, log_likelihood = 0,
  n = 0L, deaths = 0L, adjusted_estimate = 0, adjusted_std_error = 0
)[0, ]

describe_sex <- function(group) {
  aged <- subset(group, !is.na(age))
  data.frame(
    sex = group$sex[1], n = nrow(group), mean_slope = mean(group$slope), pace_sd = sd(group$pace),
    share_below_zero = mean(group$pace < 0),
    age_correlation = if (length(unique(aged$age)) > 1) cor(aged$slope, aged$age) else NA_real_,
    status = group$status[1]
  )
}

explain_gaps <- function(everyone, by_sex, wanted) {
  if (all(is.na(everyone[[wanted]]))) {
    way_out <- if (all(is.na(everyone$ratio))) {
      "Check that the biomarkers rise with age, or use the slopes as they are."
    } else {
      paste0("Leave out ", opt("event"), " and ", opt("event_time"), " to stop at the ratio.")
    }
    refuse("The ", wanted, " would be noise (", paste0(by_sex$sex, ": ", by_sex$status, collapse = "; "),
           "). ", way_out)
  }
  counts <- table(everyone$status[everyone$status != "ok"])
  for (status in names(counts)) {
    note("dropped", "No ", wanted, " for ", counts[[status]], " of ", nrow(everyone), " people: ", status, ".")
  }
  if (wanted == "ratio") {
    note("info", "Without ", opt("event"), " there are no deaths to scale by, so the result stops at the ratio.")
  } else if ((below <- mean(everyone$pace < 0, na.rm = TRUE)) > 0) {
    note("caution", sprintf("%.1f%% of the paces are below zero. The scale suits long follow-up of ageing.", 100 * below))
  }
}

survival_by_group <- function(everyone) {
  none <- data.frame(group = "", time = 0, at_risk = 0, events = 0, survival = 0)[0, ]
  curve <- function(name) {
    rows <- subset(everyone, group == name & time > 0 & !is.na(died))
    if (!any(rows$died)) return(none)
    fit <- summary(survival::survfit(survival::Surv(time, died) ~ 1, rows, timefix = FALSE))
    data.frame(group = name, time = fit$time, at_risk = fit$n.risk, events = fit$n.event, survival = fit$surv)
  }
  stack_rows(lapply(c("slower", "average", "faster"), curve))
}
