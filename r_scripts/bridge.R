# The R side of the bridge from Python. No stage depends on it.

# Calls a function of a script. Its messages, warnings and errors come back as data.
bridge_call <- function(script, name, arguments) {
  notes <- character()
  keep <- function(prefix, restart) function(condition) {
    if (!inherits(condition, "packageStartupMessage")) {
      notes <<- c(notes, paste0(prefix, trimws(conditionMessage(condition))))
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
      message = keep("", "muffleMessage"),
      warning = keep("R warned: ", "muffleWarning")
    ),
    pacebridge_input_error = function(error) list(refusal = conditionMessage(error)),
    error = function(error) list(error = conditionMessage(error))
  )
  c(reply, list(notes = notes))
}

bridge_versions <- function(packages) {
  version <- function(package) {
    if (nzchar(system.file(package = package))) packageDescription(package)$Version
  }
  c(list(R = as.character(getRversion())), sapply(packages, version, simplify = FALSE))
}
