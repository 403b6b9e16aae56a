# Study: {title}. Run it with: Rscript run.R
script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))
if (length(script) && sys.nframe() == 0) setwd(dirname(gsub("~+~", " ", script[1], fixed = TRUE)))
unlink(Sys.glob("results/steps/*/*.csv"))
{loading}

{steps}
if (length(study$skipped) && !interactive()) quit(status = 3)
