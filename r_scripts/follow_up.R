# Times to an event: the rows of cox and hazards.
source("exposures.R", local = TRUE)

# Without the rows that end no later than they start, which Surv() makes missing.
followed_rows <- function(rows, time, entry, label) {
  followed <- rows[[time]] - entry > sqrt(.Machine$double.eps) * max(1, abs(rows[[time]]))
  if (!any(followed)) {
    refuse("For ", label, ", no row's '", time, "' is later than its entry. Check both.")
  }
  if (!all(followed)) {
    note("dropped", "For ", label, ", ", counted(sum(!followed), "row(s) was/were", of = nrow(rows)),
         " dropped for having no time at risk.")
  }
  rows[followed, , drop = FALSE]
}

# `person`, or NULL where each person's rows are successive episodes with an event in the last at
# most: the likelihood is then that of one row a person.
dependent_people <- function(person, y, label) {
  cases <- person[y[, "status"] == 1]
  if (anyDuplicated(cases)) {
    note("caution", "For ", label, ", ", length(cases), " events are counted, but ",
         counted(length(unique(cases)), "person/people"),
         " had the event. That is right for replicates of a baseline sample, or events that recur. ",
         "If the rows are visits, the estimate is biased: keep the baseline rows, or give episodes with ",
         opt("entry"), ", and the event in the last alone.")
  }
  if (is.null(person) || ncol(y) < 3) return(person)
  sorted <- order(person, y[, "start"])
  earlier <- head(sorted, -1)
  later <- sorted[-1]
  rounding <- sqrt(.Machine$double.eps) * max(1, abs(y[, "stop"]))
  again <- y[earlier, "stop"] - y[later, "start"] > rounding | y[earlier, "status"] == 1
  if (any(again & person[earlier] == person[later])) person
}

surv_call <- function(time, event, entry) as.call(lapply(c("Surv", entry, time, event), as.name))

follow_up <- function(rows, time, event, entry) {
  eval(surv_call(time, event, entry), rows, asNamespace("survival"))
}

# Where each column of `x` is in a fit's own matrix. coxph() and flexsurv write a formula out again,
# which can turn a:b into b:a, and so change the names and the order.
same_columns <- function(x, theirs) {
  fingerprint <- \(columns) colSums(columns * sin(seq_len(nrow(x))))
  apply(abs(outer(fingerprint(x), fingerprint(theirs), "-")), 1, which.min)
}
