# rstanarm's side of the benchmark; contenders.py describes the protocol. With QR = TRUE the slopes' prior is on
# the rotated coefficients, so on small data its posterior differs a little from the others'. So does its own
# prior on group covariances, which cannot be given theirs.
suppressMessages(library(rstanarm))
args <- commandArgs(TRUE)
folder <- args[1]
numbers <- as.numeric(args[3:6])
bars <- args[7]
data <- read.csv(file.path(folder, "standard.csv"))
slopes <- grep("^z", names(data), value = TRUE)
family <- switch(args[2], bernoulli = binomial(), poisson = poisson(), gaussian = gaussian(), neg_binomial_2())
formula <- as.formula(paste("y ~", paste(slopes, collapse = " + "), bars))
fitter <- if (nzchar(bars)) stan_glmer else function(...) stan_glm(..., mean_PPD = FALSE)
input <- file("stdin", "r")
for (seed in 1:99) {
  seconds <- system.time(
    fit <- fitter(formula, family = family, data = data, QR = length(slopes) > 1, seed = seed, refresh = 0,
      prior_intercept = normal(numbers[1], numbers[2]), prior = normal(0, numbers[3]), prior_aux = exponential(1 / numbers[4]),
      cores = if (nrow(data) > 100) parallel::detectCores() else 1)
  )[["elapsed"]]
  draws <- as.array(fit)
  names <- dimnames(draws)[[3]]
  covariances <- sort(grep("^Sigma", names, value = TRUE))
  variances <- grep(":(.*),\\1]$", covariances, value = TRUE, perl = TRUE)
  draws[, , variances] <- sqrt(draws[, , variances])
  others <- if (nzchar(bars)) c(variances, intersect("sigma", names), setdiff(covariances, variances))
  draws <- draws[, , c("(Intercept)", slopes, others)]
  writeBin(as.vector(aperm(draws, c(3, 1, 2))), file.path(folder, paste0("rstanarm-", seed, ".bin")))
  cat("seconds", seconds, "\n")
  flush(stdout())
  if (!length(readLines(input, 1))) break
}
