# Installs the packages that conda-forge lacks. Each argument is a name on CRAN or a local source
# package. Their dependencies are already there.
options(timeout = 15)
unlink(Sys.glob(file.path(.Library, "00LOCK*")), recursive = TRUE)  # left by an interruption
for (package in commandArgs(trailingOnly = TRUE)) {
  repository <- if (!grepl("/", package, fixed = TRUE)) "https://cloud.r-project.org"
  if (is.null(repository)) options(warn = 2)  # a failure is only a warning, which sets no exit status
  install.packages(package, .Library, repos = repository, type = "source", dependencies = FALSE)
}
