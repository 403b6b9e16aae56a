# Study: {title}
#
# Run with: Rscript run.R
# Each step calls one function of R/, and saves its tables in results/steps/.

script <- grep("^--file=", commandArgs(), value = TRUE)
if (length(script) && sys.nframe() == 0) {{
  setwd(dirname(gsub("~+~", " ", sub("--file=", "", script[1]), fixed = TRUE)))
}}
source("R/project.R")
start_study()

{stages}

{steps}
finish_study()
