# Runs the user's own call to a model function, and tidies the fit.
#
# Each function has a model_NAME() in models/, which returns a list:
#   fit        R's function
#   arguments  those of its arguments that a call may give
#   functions  what else a call may use, beside those of formula_functions()
#   settings   for each argument that R would take as a function's name, the names allowed
#   adjust     optional: changes the matched call, to tighten a search that stops early
#   tidy       from the fit: list(estimate, covariance, df, model), and optionally `keys` in place
#              of the terms' names, `columns` to put beside the coefficients, and further `tables`
#   robust     optional: from the fit, a type and the clusters, list(covariance, df)
source("common.R", local = TRUE)
source("models/allowed.R", local = TRUE)
source("models/robust.R", local = TRUE)
source("models/linear.R", local = TRUE)
source("models/resistant.R", local = TRUE)
source("models/generalised.R", local = TRUE)
source("models/multinomial.R", local = TRUE)
source("models/panel.R", local = TRUE)
source("models/survival.R", local = TRUE)
source("models/survey.R", local = TRUE)
source("models/mixed.R", local = TRUE)

pb_fit <- function(table, call, r_file = NULL, vcov = NULL, cluster = NULL, lonely_psu = "fail",
                   as_published = FALSE) {
  call <- str2lang(call)
  if (is.call(call) && identical(call[[1]], quote(`<-`))) call <- call[[3]]
  name <- if (is.call(call)) function_name(call) else ""
  describe <- get0(paste0("model_", name), parent.env(environment()), inherits = FALSE)
  if (is.null(describe)) refuse(name, "() is not a supported model.")
  model <- describe()
  before <- options(survey.lonely.psu = lonely_psu)
  on.exit(options(before))
  if (!is.null(r_file)) table <- as_r_reads_it(table, r_file)

  call <- with_data(match.call(model$fit, call), model)
  scope <- checked_scope(call, model, table)
  if (!is.null(model$adjust)) call <- model$adjust(call)
  call[[1]] <- as.name(name)
  assign(name, model$fit, scope)
  fit <- eval(call, scope)

  found <- model$tidy(fit)
  if (length(dropped <- na.action(fit))) {
    note("dropped", counted(length(dropped), "row(s) was/were"), " dropped for missing values.")
  }
  if (anyNA(found$estimate)) {
    note("aliased", counted(sum(is.na(found$estimate)), "column(s) was/were"), " dropped as aliased.")
  }
  if (!is.null(vcov) || !is.null(cluster)) {
    if (is.null(model$robust)) refuse("A robust covariance is not supported for ", name, "().")
    groups <- if (!is.null(cluster)) eval(call$data, scope)[cluster]
    found[c("covariance", "df")] <- model$robust(fit, vcov, groups)
  }
  tables <- c(
    list(coefficients = coefficient_table(found), model = as.data.frame(lapply(found$model, as.numeric))),
    found$tables, list(correlations = correlation_table(found))
  )
  if (is.null(tables$coefficients)) tables <- tables[order(names(tables) == "model")]
  list(tables = Filter(NROW, tables), summary = lapply(found$model, unname))
}

# The columns from R's own reading of the file, so that verify checks our reading too. Those of
# other packages' classes, such as haven's, would mean something else without their package.
as_r_reads_it <- function(table, file) {
  objects <- if (grepl("\\.rds$", file, ignore.case = TRUE)) list(readRDS(file)) else {
    mget(load(file, loaded <- new.env()), loaded)
  }
  frames <- Filter(is.data.frame, objects)
  if (length(frames) != 1) return(table)
  plain <- c("numeric", "integer", "logical", "character", "factor", "ordered", "Date", "POSIXct", "POSIXt")
  for (name in intersect(names(table), names(frames[[1]]))) {
    column <- unclass(frames[[1]])[[name]]
    if (all(class(column) %in% plain)) table[[name]] <- column
  }
  table
}

with_data <- function(call, model) {
  if ("data" %in% model$arguments && is.null(call$data)) {
    call$data <- c(table_names(call), quote(.table))[[1]]
  }
  call
}

# `covariance` and `df` leave out the aliased coefficients, as vcov(complete = FALSE) does.
coefficient_table <- function(found) {
  estimate <- unname(found$estimate)
  if (!length(estimate)) return(NULL)
  std_error <- df <- rep(NA_real_, length(estimate))
  std_error[!is.na(estimate)] <- sqrt(diag(found$covariance))
  df[!is.na(estimate)] <- found$df
  statistic <- estimate / std_error
  margin <- qt(0.975, df) * std_error
  table <- data.frame(
    found$keys %||% list(term = names(found$estimate)), estimate, std_error, statistic,
    p_value = 2 * pt(-abs(statistic), df), conf_low = estimate - margin, conf_high = estimate + margin, df
  )
  if (is.null(found$columns)) table else cbind(table, found$columns(table))
}

correlation_table <- function(found) {
  names <- names(found$estimate)[!is.na(found$estimate)]
  if (length(names) < 2) return(NULL)
  error <- sqrt(diag(found$covariance))
  pairs <- which(lower.tri(found$covariance), arr.ind = TRUE)
  correlation <- (found$covariance / outer(error, error))[pairs]
  data.frame(term = names[pairs[, "col"]], other = names[pairs[, "row"]], correlation)
}
