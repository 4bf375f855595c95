# R's side of point_estimates.py, which describes the method. Arguments: a package, a CSV file, and a call.
# It prints "ready", and then makes the call and prints the seconds once for each line that it reads.
args <- commandArgs(TRUE)
package <- args[1]
suppressMessages(library(package, character.only = TRUE))

C <- factor # as in bayesglm's formulas
data <- read.csv(args[2], stringsAsFactors = TRUE)
invisible(switch(package, # a small model, to load the package's code
  glmmTMB = glmmTMB(incidence ~ period + (1 | herd), lme4::cbpp, poisson),
  lme4 = glmer(incidence ~ period + (1 | herd), cbpp, poisson),
  nlme = gls(dist ~ speed, cars, corAR1()),
  ordinal = clm(rating ~ temp, data = wine),
  mgcv = gam(dist ~ s(speed), data = cars, method = "REML"),
  survival = coxph(Surv(time, status) ~ age, lung)
))
cat("ready\n")
flush(stdout())

input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  cat(system.time(eval(str2lang(args[3])))[["elapsed"]], "\n")
  flush(stdout())
}
