# The R side of the bridge from Python. No stage depends on it.

# Calls a function of a script. Its messages, warnings and errors come back as data.
bridge_call <- function(script, name, arguments, in_study) {
  options(pacebridge.in_study = in_study)
  notes <- kinds <- character()
  keep <- function(kind, prefix, restart) function(condition) {
    if (!inherits(condition, "packageStartupMessage")) {
      notes <<- c(notes, paste0(prefix, trimws(conditionMessage(condition))))
      kinds <<- c(kinds, c(condition[["kind"]], kind)[1])
    }
    tryInvokeRestart(restart)
  }
  run <- function() {
    stage <- new.env(parent = globalenv())
    source(script, local = stage, chdir = TRUE, encoding = "UTF-8")
    list(value = do.call(name, arguments, envir = stage))
  }
  reply <- tryCatch(
    withCallingHandlers(
      run(),
      message = keep("info", "", "muffleMessage"),
      warning = keep("warning", "R warned: ", "muffleWarning")
    ),
    pacebridge_input_error = function(error) list(refusal = unclass(error)[c("message", "column", "option")]),
    error = function(error) list(error = conditionMessage(error))
  )
  c(reply, list(notes = notes, kinds = kinds))
}

bridge_versions <- function(packages) {
  version <- function(package) {
    if (nzchar(system.file(package = package))) packageDescription(package)$Version
  }
  c(list(R = as.character(getRversion())), sapply(packages, version, simplify = FALSE))
}
