# Random data frames, each saved beside a plain account of its cells, one line for each column.
gaps <- function(x) replace(x, runif(length(x)) < 0.2, NA)
numbers <- function(n) signif(rnorm(n) * 10^sample(-8:17, n, TRUE), sample(17, n + 1, TRUE))[seq_len(n)]
words <- function(n) sample(c("", "NA", "007", " a b", "Zo\u00eb", "\u20ac?", "\\n\n\"", "-"), n, TRUE)

makers <- list(
  logical = function(n) gaps(runif(n) < 0.5),
  whole_logical = function(n) runif(n) < 0.5,
  integer = function(n) gaps(sample(c(-9L, 100000L, .Machine$integer.max), n, TRUE)),
  double = function(n) gaps(sample(c(numbers(9), Inf, -Inf, NaN), n, TRUE)),
  raw = function(n) as.raw(sample(0:255, n)),
  complex = function(n) complex(real = rnorm(n), imaginary = rnorm(n)),
  sequence = function(n) seq_len(n),
  descending = function(n) if (n) (n - 3):-2 else integer(),
  long_sequence = function(n) if (n) 3e9:(3e9 + n - 1) else double(),
  wrapped = function(n) sort(rnorm(n)),
  wrapped_text = function(n) .Internal(wrap_meta(words(n), 0L, 0L)),
  deferred_integer = function(n) as.character(gaps(sample(99998:100002, n, TRUE))),
  deferred_sequence = function(n) as.character(seq_len(n)),
  deferred_double = function(n) as.character(gaps(sample(c(numbers(40), 1:12 / 12, NaN, -Inf), n))),
  deferred_scipen = function(n) {
    old <- options(scipen = sample(c(-2, 3, 100), 1))
    on.exit(options(old))
    as.character(numbers(n))
  },
  utf8 = function(n) gaps(sample(c(words(5), "\u65e5\u672c", "\U0001f600"), n, TRUE)),
  latin1 = function(n) iconv(gaps(sub("\u20ac", "\u00a3", words(n))), "UTF-8", "latin1"),
  factor = function(n) factor(gaps(sample(c("b", "10", "a"), n, TRUE)), c("b", "no", "10", "a")),
  ordered = function(n) ordered(gaps(sample(3, n, TRUE)), 3:1),
  na_level = function(n) addNA(factor(gaps(sample(c("x", "y"), n, TRUE)))),
  date = function(n) gaps(.Date(round(runif(n, -2e5, 2e5)))),
  integer_date = function(n) gaps(data.table::as.IDate(sample(20000L, n))),
  time = function(n) gaps(.POSIXct(round(runif(n, -2e9, 2e9)) + 0.25, "Europe/Paris")),
  duration = function(n) as.difftime(gaps(rnorm(n)), units = "days"),
  as_is = function(n) I(rnorm(n))
)

hex <- function(x) vapply(enc2utf8(x), function(one) paste(charToRaw(one), collapse = ""), "")

account <- function(x) {
  kind <- if (inherits(x, c("factor", "Date", "POSIXct"))) class(x)[1] else typeof(x)
  missing <- is.na(x)
  cells <- if (is.character(x)) hex(x)
    else if (is.complex(x)) sprintf("%a;%a", Re(x), Im(x))
    else sprintf("%a", as.numeric(x))
  paste(c(kind, paste(hex(as.character(levels(x))), collapse = ";"), replace(cells, missing, "NA")),
        collapse = "\t")
}

write_frames <- function(folder, count, seed) {
  set.seed(seed)
  for (number in seq_len(count)) {
    n <- sample(c(0, 1, 2, 7, 40), 1)
    frame <- list2DF(lapply(sample(makers, sample(length(makers), 1)), function(make) make(n)), n)
    if (n && runif(1) < 0.3) row.names(frame) <- paste0("r", n:1)
    path <- file.path(folder, paste0(number, ".r"))
    compressions <- list(FALSE, "gzip", "bzip2", "xz", "zstd")
    how <- list(file = path, ascii = sample(c(FALSE, FALSE, FALSE, TRUE), 1),
                version = sample(c(2, 3, 3, 3), 1), compress = compressions[[number %% 5 + 1]])
    if (number %% 7 == 0) {
      writeBin(serialize(frame, NULL, ascii = if (number %% 2) NA else FALSE, xdr = FALSE), path)
    } else if (number %% 3 == 0 && number %% 5 != 4) {
      do.call(save, c("frame", how, compression_level = 1))
      load(path)
    } else {
      do.call(saveRDS, c(list(frame), how))
      frame <- readRDS(path)
    }
    lines <- c(paste(names(frame), collapse = "\t"), paste(row.names(frame), collapse = "\t"))
    writeLines(c(lines, vapply(frame, account, "")), paste0(path, ".txt"))
  }
}
