# plm::plm(), with its own vcovHC().

model_plm <- function() {
  list(
    fit = plm::plm,
    arguments = c("formula", "data", "subset", "effect", "model", "random.method", "index"),
    adjust = function(call) {
      if (is.name(call$index)) call$index <- as.character(call$index)
      call
    },
    tidy = tidy_plm,
    robust = plm_errors
  )
}

tidy_plm <- function(fit) {
  found <- summary(fit)
  test <- found$fstatistic %||% list(statistic = NA, parameter = 0, p.value = NA)
  size <- plm::pdim(fit)$nT
  variance <- fit$ercomp$sigma2
  groups <- c(idios = "idiosyncratic", id = "individual", time = "time")[names(variance)]
  if (any(fit$aliased)) note("aliased", counted(sum(fit$aliased), "column(s) was/were"), " dropped as aliased.")
  list(
    estimate = coef(fit), covariance = vcov(fit), df = if (is.null(variance)) df.residual(fit) else Inf,
    model = list(
      n = nobs(fit), individuals = size$n, times = size$T, df_residual = df.residual(fit),
      deviance = deviance(fit), r_squared = found$r.squared[["rsq"]],
      adj_r_squared = found$r.squared[["adjrsq"]], statistic = c(test$statistic),
      df = test$parameter[1], p_value = c(test$p.value)
    ),
    tables = list(variances = if (length(variance)) data.frame(group = groups, variance, sd = sqrt(variance), row.names = NULL))
  )
}

plm_errors <- function(fit, type, groups) {
  by <- if (is.null(groups)) 1 else match(names(groups), names(plm::index(fit)))
  if (is.na(by)) refuse("plm() clusters only on a column of its `index`.", option = "cluster")
  if (identical(type, "CR2")) return(cr2_errors(fit, c("individual", "time")[by]))
  list(plm::vcovHC(fit, type = type %||% "HC0", cluster = c("group", "time")[by]), df.residual(fit))
}
