# Usage: install_packages.R LIBRARY SOURCE... The packages' dependencies are already there.
options(warn = 2)  # a failure is only a warning, which sets no exit status
given <- commandArgs(trailingOnly = TRUE)
unlink(Sys.glob(file.path(given[1], "00LOCK*")), recursive = TRUE)  # left by an interruption
install.packages(given[-1], given[1], repos = NULL, type = "source")
