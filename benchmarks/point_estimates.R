# R's side of point_estimates.py, which describes the method. Arguments: a package, a CSV file, a formula, a family.
# It prints "ready", and then fits the model and prints the seconds once for each line that it reads.
args <- commandArgs(TRUE)
package <- args[1]
suppressMessages(library(package, character.only = TRUE))

estimate <- function(formula, data, family) {
  distribution <- switch(family, bernoulli = "binomial", negative_binomial = "nbinom2", family)
  if (package == "glmmTMB") return(glmmTMB(formula, data, family = distribution))
  switch(family,
    gaussian = lmer(formula, data),
    negative_binomial = glmer.nb(formula, data),
    glmer(formula, data, family = distribution)
  )
}

C <- factor # as in bayesglm's formulas
data <- read.csv(args[2], stringsAsFactors = TRUE)
invisible(estimate(incidence ~ period + (1 | herd), lme4::cbpp, "poisson")) # to load the package's code
cat("ready\n")
flush(stdout())

input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  cat(system.time(estimate(as.formula(args[3]), data, args[4]))[["elapsed"]], "\n")
  flush(stdout())
}
