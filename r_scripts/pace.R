# Pace of Aging in one call: prepare, slopes and scale.
source("prepare.R", local = TRUE)
source("slopes.R", local = TRUE)
source("scale.R", local = TRUE)

# The further arguments are those of pb_prepare(). scale_these, evaluate_at and challenge serve
# the comparison with the native engine.
pb_pace <- function(table, people, id = "id", time = "years", sex = NULL, age = NULL,
                    model = "quadratic", common_variance = FALSE, leave_one_out = FALSE, event = NULL,
                    event_value = NULL, event_time = NULL,
                    follow_up = if (as_published) 30, min_share = 0.75,
                    event_origin = "baseline", age_origin = "baseline", time_unit = "years",
                    ..., scale_these = NULL, evaluate_at = NULL, challenge = FALSE,
                    as_published = FALSE) {
  visits <- table[order(table[[time]]), ]
  first <- as.numeric(visits[[time]])[match(people[[id]], visits[[id]])]
  dated <- \(column) !is.null(column) && inherits(people[[column]], "Date")
  if (dated(age)) people[[age]] <- (floor(first) - as.numeric(people[[age]])) / 365.25
  if (dated(event_time)) people[[event_time]] <- (as.numeric(people[[event_time]]) - floor(first)) / 365.25
  if (!is.null(age) && age_origin == "zero") people[[age]] <- people[[age]] + first / in_a_year[[time_unit]]
  if (!is.null(event_time) && event_origin == "zero") {
    people[[event_time]] <- (people[[event_time]] - first) / in_a_year[[time_unit]]
  }

  prepared <- pb_prepare(table, people, id = id, time = time, time_unit = time_unit, sex = sex,
                         age = age, as_published = as_published, ...)
  fitted <- pb_slopes(prepared$tables$panel, model = model, common_variance = common_variance,
                      leave_one_out = leave_one_out, evaluate_at = evaluate_at, challenge = challenge,
                      as_published = as_published)
  slopes <- own <- fitted$tables$participants
  if (!is.null(scale_these)) slopes$slope <- scale_these
  scaled <- pb_scale(slopes, people, id, sex, age, event, event_value, event_time, follow_up, min_share,
                     as_published)
  from_fit <- c("slope", "std_error", "span", "repeated")
  scaled$tables$participants[from_fit] <- own[from_fit]
  list(
    tables = c(scaled$tables, fitted$tables[-1], prepared$tables),
    summary = c(scaled$summary, fitted$summary)
  )
}
