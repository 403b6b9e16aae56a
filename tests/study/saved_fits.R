# What R users save of their models. broom's layouts are written out from its documentation.

tidy <- function(fit, exponentiate = FALSE, limits = confint(fit)) {
  s <- coef(summary(fit))
  scale <- if (exponentiate) exp else identity
  errors <- data.frame(std.error = s[, intersect(c("se(coef)", "Std. Error"), colnames(s))])
  if ("robust se" %in% colnames(s)) errors$robust.se <- s[, "robust se"]
  data.frame(term = rownames(s), estimate = scale(s[, 1]), errors, statistic = s[, ncol(s) - 1],
             p.value = s[, ncol(s)], conf.low = scale(limits[, 1]), conf.high = scale(limits[, 2]), row.names = NULL)
}

for_journal <- function(fit, digits = 2) {
  with(tidy(fit, TRUE), data.frame(
    Variable = term, `HR (95% CI)` = sprintf("%.*f (%.*f-%.*f)", digits, estimate, digits, conf.low, digits, conf.high),
    P = ifelse(p.value < 0.001, "<0.001", sprintf("%.3f", p.value)), check.names = FALSE
  ))
}

save_forms <- function(fit, stem) {
  to <- \(form) paste0(stem, "-", form)
  table <- coef(summary(fit))
  saveRDS(fit, to("fit.rds"))
  saveRDS(summary(fit), to("summary.rds"))
  write.csv(signif(table, 3), to("signif.csv"))
  write.csv(round(table, 3), to("round.csv"))
  write.csv(round(table), to("coarse.csv"))
  if (isS4(fit)) {
    spreads <- as.data.frame(lme4::VarCorr(fit))
    fixed <- data.frame(effect = "fixed", group = NA, term = rownames(table), estimate = table[, 1], std.error = table[, 2])
    random <- data.frame(effect = "ran_pars", group = spreads$grp, term = paste0("sd__", spreads$var1),
                         estimate = spreads$sdcor, std.error = NA)
    return(write.csv(rbind(fixed, random), to("tidy.csv"), row.names = FALSE))
  }
  limits <- suppressMessages(confint(fit))[rownames(table), , drop = FALSE]
  write.csv(tidy(fit, FALSE, limits), to("tidy.csv"), row.names = FALSE)
  if (class(fit)[1] == "lm") return()
  saveRDS(tidy(fit, TRUE, limits), to("tidy-exp.rds"))
  saveRDS(exp(coef(fit)), to("ratios.rds"))
  write.csv(round(exp(cbind(OR = coef(fit), confint.default(fit))), 3), to("or.csv"))
  if (inherits(fit, "coxph")) write.csv(for_journal(fit), to("journal.csv"), row.names = FALSE)
}

save_all <- function(d, calls, folder) {
  # A saved fit takes its formula's environment with it, so that holds the data alone.
  run <- \(call) eval(str2lang(sub("^lmer", "lmerTest::lmer", call)), list(d = d), asNamespace("survival"))
  fits <- lapply(calls, run)
  for (name in names(fits)) save_forms(fits[[name]], file.path(folder, name))
  saveRDS(fits[c("cox", "breslow")], file.path(folder, "list.rds"))
  saveRDS(run("MASS::rlm(y ~ x + sex, d)"), file.path(folder, "rlm.rds"))
  saveRDS(summary(fits$cox)$conf.int, file.path(folder, "cox-limits.rds"))
  saveRDS(suppressMessages(confint(fits$logistic)), file.path(folder, "logistic-limits.rds"))
  categories <- c(three = "pmin(count, 2)", two = "died", other = "pmin(count, 2) * (z < 2)")
  for (name in names(categories)) {
    fit <- run(paste("nnet::multinom(factor(", categories[[name]], ") ~ scale(x) + sex, d, trace = FALSE, Hess = TRUE)"))
    forms <- list(fit = fit, summary = summary(fit), coef = coef(fit), ratios = exp(coef(fit)))
    for (form in names(forms)) saveRDS(forms[[form]], file.path(folder, paste0(name, "-", form, ".rds")))
  }
  cox <- fits$cox
  save(cox, d, file = file.path(folder, "workspace.RData"))
  NULL
}
