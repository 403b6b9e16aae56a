# Writes the simulated files in this folder: Rscript make.R
probes <- sprintf("cg%08d", 1:3)
betas <- matrix(c(0.1, 0.2, NA, 0.4, 0.5, 0.6), 3, dimnames = list(probes, c("100000", "7")))
frame <- as.data.frame(betas)

saveRDS(betas, "matrix.rds")
saveRDS(t(betas), "turned.rds", compress = "xz")
saveRDS(frame, "frame.rds", compress = "bzip2")
saveRDS(data.frame(probe = factor(probes), frame, row.names = NULL, check.names = FALSE), "ids.rds")
saveRDS(`colnames<-`(betas, c(100000L, 7L)), "integer_names.rds")
saveRDS(`rownames<-`(as.data.frame(t(betas)), c(100000L, 7L)), "integer_row_names.rds")
saveRDS(setNames(frame, c("A", "A")), "repeated.rds")

count <- 3
helper <- function(x) x
save(betas, count, helper, file = "workspace.RData")
save(betas, frame, file = "two.RData")

# The slots of Bioconductor's classes, which need not be installed.
setClass("SimpleList", representation(listData = "list"))
setClass("SimpleAssays", representation(data = "SimpleList"))
setClass("DFrame", representation(rownames = "character"))
setClass("SummarizedExperiment",
         representation(assays = "SimpleAssays", colData = "DFrame", NAMES = "character"))
experiment <- function(...) {
  new("SummarizedExperiment", NAMES = probes, colData = new("DFrame", rownames = colnames(betas)),
      assays = new("SimpleAssays", data = new("SimpleList", listData = list(...))))
}
saveRDS(experiment(CN = unname(betas) + 9, Beta = unname(betas)), "experiment.rds")
saveRDS(experiment(Meth = betas, Unmeth = betas), "intensities.rds")

model <- new.env(hash = FALSE)
model$weights <- list(clock = c(cg1 = 0.5, cg2 = -1))
model$labels <- c(a = "x", b = NA)
model$itself <- model
model$trap <- quote(stop("never run"))
save(model, helper, file = "model.rda")
