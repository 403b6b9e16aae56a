# survey::svyglm() and svycoxph(), with svydesign() written out in the call.

model_svyglm <- function() {
  list(
    fit = survey::svyglm,
    arguments = c("formula", "design", "subset", "family", "start", "rescale", "data", "weights", "offset", "control"),
    functions = c(model_glm()$functions, svydesign = survey::svydesign),
    settings = model_glm()$settings["family"],
    adjust = data_in_design,
    tidy = tidy_svyglm
  )
}

model_svycoxph <- function() {
  list(
    fit = survey::svycoxph,
    arguments = c("formula", "design", "subset", "rescale", "data", "ties", "method", "control"),
    functions = c(survival_functions(), svydesign = survey::svydesign),
    # Without its own x, the fit takes the wrong rows of the design where some weights are zero.
    adjust = \(call) replace(data_in_design(call), "x", TRUE),
    tidy = tidy_svycoxph
  )
}

# The table goes to svydesign(), if that names none.
data_in_design <- function(call) {
  completed <- function(design) {
    name <- if (is.call(design)) function_name(design) else ""
    if (!name %in% c("subset", "svydesign")) refuse("The design must be written out in the call.")
    if (name == "subset") {
      design <- match.call(subset, design)
      design$x <- completed(design$x)
      return(design)
    }
    design <- match.call(survey::svydesign, design)
    extra <- setdiff(names(design)[-1], c("ids", "probs", "strata", "fpc", "data", "nest", "weights"))
    if (length(extra)) refuse("The argument `", extra[1], "` of svydesign() is not supported.")
    design$data <- design$data %||% call$data
    design
  }
  call$design <- completed(call$design)
  call$data <- NULL
  call
}

tidy_svyglm <- function(fit) {
  # AIC() fits the null model again, in the environment of the formula.
  assign("update", stats::update, environment(formula(fit)))
  has_null <- attr(terms(fit), "intercept") && fit$rank > 1 && df.residual(fit) > 0
  list(
    estimate = coef(fit, complete = TRUE), covariance = vcov(fit),
    df = if (df.residual(fit) > 0) df.residual(fit) else NA,
    model = list(
      n = nobs(fit), df_residual = df.residual(fit), deviance = deviance(fit),
      null_deviance = fit$null.deviance, aic = if (has_null) suppressWarnings(AIC(fit))[["AIC"]] else NA
    )
  )
}

tidy_svycoxph <- function(fit) {
  found <- cox_estimates(fit)
  tests <- if (found$model$df) chi_squared_tests(list(wald = fit$wald.test), found$model$df)
  found$model <- c(found$model, tests, df_residual = fit$degf.resid)
  found
}
