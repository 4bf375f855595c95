# rstanarm's side of the benchmark; contenders.py describes the protocol. With QR = TRUE the slopes' prior is on
# the rotated coefficients, so on small data its posterior differs a little from the others'.
suppressMessages(library(rstanarm))
args <- commandArgs(TRUE)
folder <- args[1]
numbers <- as.numeric(args[3:5])
data <- read.csv(file.path(folder, "standard.csv"))
slopes <- grep("^z", names(data), value = TRUE)
family <- switch(args[2], bernoulli = binomial(), poisson = poisson(), gaussian = gaussian(), neg_binomial_2())
input <- file("stdin", "r")
for (seed in 1:99) {
  seconds <- system.time(
    fit <- stan_glm(reformulate(slopes, "y"), family = family, data = data, QR = TRUE, seed = seed, refresh = 0,
      prior_intercept = normal(numbers[1], numbers[2]), prior = normal(0, numbers[3]), prior_aux = exponential(1),
      cores = if (nrow(data) > 100) parallel::detectCores() else 1, mean_PPD = FALSE)
  )[["elapsed"]]
  draws <- as.array(fit)[, , c("(Intercept)", slopes)]
  writeBin(as.vector(aperm(draws, c(3, 1, 2))), file.path(folder, paste0("rstanarm-", seed, ".bin")))
  cat("seconds", seconds, "\n")
  flush(stdout())
  if (!length(readLines(input, 1))) break
}
