# Times the R calls of sweep.py: sweep.R DATA.csv CALLS.tsv. It prints each name and its seconds.

paths <- commandArgs(trailingOnly = TRUE)
library(splines)
library(survival)
quick <- requireNamespace("data.table", quietly = TRUE)
reader <- if (quick) data.table::fread else read.csv
d <- as.data.frame(reader(paths[1], stringsAsFactors = TRUE, na.strings = ""))
x <- d$sbp
p <- d$chance

# Each fit is made off the clock, when a call first names it.
delayedAssign("linear", lm(sbp ~ treatment + age + bmi + smoking, d))
delayedAssign("logistic", glm(died ~ treatment + age + bmi + smoking, binomial, d))
delayedAssign("hazards", coxph(Surv(years, died) ~ treatment + age + bmi + smoking, d, x = TRUE))
delayedAssign("graded", ordinal::clm(factor(grade) ~ treatment + age + bmi + smoking, data = d))

best_time <- function(call) {
  mget(intersect(all.vars(call), c("linear", "logistic", "hazards", "graded")), globalenv())
  for (package in regmatches(deparse1(call), gregexpr("\\w+(?=::)", deparse1(call), perl = TRUE))[[1]]) {
    loadNamespace(package)
  }
  times <- numeric()
  while (length(times) < 5 && sum(times) < 0.5) {
    start <- Sys.time()
    eval(call, globalenv())
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  min(times)
}

for (line in strsplit(readLines(paths[2]), "\t")) {
  outcome <- tryCatch(best_time(str2lang(line[2])), error = conditionMessage)
  cat(line[1], "\t", gsub("\\s+", " ", outcome), "\n", sep = "")
}
