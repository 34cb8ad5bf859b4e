# What an R user would write for the `command` job.
arguments <- commandArgs(trailingOnly = TRUE)
people <- read.csv(arguments[1])
fit <- summary(lm(SBP ~ factor(SEX) + factor(BTH_G) + factor(DIS) + BMI + FBS, people))

if ("--format" %in% arguments) {
  table <- coef(fit)
  answer <- data.frame(term = rownames(table), estimate = table[, 1], std_error = table[, 2])
  write.csv(answer, row.names = FALSE)
} else {
  print(fit)
}
