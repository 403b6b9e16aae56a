# Folds for the Epigenetic Pacemaker, and the test that held-out ages follow age at all.

# samples: a data frame of sample, age and id. Gives each sample's person, numbered by age, and one
# sample of each person, drawn at random, with its random number.
find_people <- function(samples, seed) {
  by_age <- order(samples$age, samples$sample, method = "radix")
  label <- samples$id[by_age]
  if (!anyDuplicated(na.omit(label))) {
    # Among many ages, a few samples of one age may well be replicates.
    label <- match(samples$age[by_age], samples$age)
    label[ave(label, label, FUN = length) > 4 | length(unique(label)) < 20] <- NA
  }
  first <- ifelse(is.na(label), seq_along(label), match(label, label))
  person <- match(first, unique(first))
  set.seed(seed)
  lots <- runif(length(person))
  drawn <- sort(order(lots)[!duplicated(person[order(lots)])])
  list(of_sample = person[order(by_age)], one_each = by_age[drawn], lots = lots[drawn])
}

# Each sample's fold. Every run of `count` people of neighbouring ages is dealt out at random.
deal_folds <- function(people, count) {
  run <- (seq_along(people$lots) - 1) %/% count
  dealt <- people$of_sample[people$one_each[order(run, people$lots)]]
  rep_len(seq_len(count), length(dealt))[match(people$of_sample, dealt)]
}

# Each block is predicted by a molecular clock from the blocks before it, so without a signal its
# p-value is uniform whatever came before. Stouffer's method joins them.
# chosen_by(used) gives the betas, of all samples, at the sites that those samples select.
forward_test <- function(chosen_by, ages, people) {
  count <- min(max(length(people$one_each) %/% 4, 2), 5)
  block <- deal_folds(people, count)
  steps <- stack_rows(lapply(2:count, function(k) {
    before <- block < k
    tested <- people$one_each[block[people$one_each] == k]
    betas <- chosen_by(before)
    if (nrow(betas) == 0) return(NULL)
    training <- betas[, before, drop = FALSE]
    clock <- regress_sites(replace(training, is.na(training), 0), 1 - is.na(training), ages[before])
    predicted <- predict_pacemaker(betas[, tested, drop = FALSE], clock$rate, clock$start, 0)$e
    test <- correlation_test(ages[tested], predicted)
    if (is.na(test$p_value)) return(NULL)
    z <- sign(test$statistic) * qnorm(max(test$p_value / 2, 1e-12), lower.tail = FALSE)
    data.frame(z = z, before = sum(before), n = test$n)
  }))
  z <- if (is.null(steps)) NA_real_ else sum(sqrt(steps$before) * steps$z) / sqrt(sum(steps$before))
  finding("signal", z, pnorm(z, lower.tail = FALSE), NA, sum(steps$n))
}
