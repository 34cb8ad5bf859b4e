# R's side of everyday.py. It prints a line for each call: its name, seconds and figures.

library(survival)
given <- commandArgs(trailingOnly = TRUE)
model <- function(outcome) as.formula(paste(outcome, "~", given[1]))
chosen <- strsplit(given[2], ",")[[1]]
counts_cpu <- as.logical(given[3])
clock <- function() if (counts_cpu) sum(proc.time()[1:2]) else as.numeric(Sys.time())
seconds <- as.numeric(given[4])
shortest_run <- as.numeric(given[5])
frames <- lapply(given[-(1:5)], read.csv, na.strings = "")

linear <- model("sbp")
logistic <- model("died")
hazards <- model("Surv(days, died)")
of_test <- function(test) c(test$statistic, test$parameter, test$p.value)

# Each call, and how to read the figures that are checked.
calls <- list(
  lm = list(function(d) coef(summary(lm(linear, d))), function(table) table[, 1:2]),
  glm = list(function(d) coef(summary(glm(logistic, binomial, d))), function(table) table[, 1:2]),
  cox = list(function(d) coef(summary(coxph(hazards, d))), function(table) table[, c(1, 3)]),
  t_test = list(function(d) t.test(sbp ~ arm, d), of_test),
  chisq_test = list(function(d) chisq.test(table(d$arm, d$smoking)), of_test),
  kaplan_meier = list(
    function(d) survfit(Surv(days, died) ~ arm, d),
    function(fit) with(fit, c(time, n.risk, n.event, surv, lower, upper))
  )
)

seconds_per_call <- function(call) {
  best <- Inf
  spent <- 0
  while (spent < seconds) {
    start <- clock()
    made <- 0
    elapsed <- 0
    while (elapsed < shortest_run) {
      for (frame in frames) call(frame)
      made <- made + length(frames)
      elapsed <- clock() - start
    }
    best <- min(best, elapsed / made)
    spent <- spent + elapsed
  }
  best
}

for (name in chosen) {
  call <- calls[[name]][[1]]
  figures <- unlist(lapply(frames, function(frame) calls[[name]][[2]](call(frame))))
  cat(name, sprintf("%.12g", c(seconds_per_call(call), figures)), "\n")
}
