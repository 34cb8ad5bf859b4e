library(ordinal)

ordinal <- function(task) {
  frame <- load_frame(task)
  frame[[task$outcome]] <- factor(frame[[task$outcome]])
  formula <- reformulate(task$terms, task$outcome)
  list(work = function() summary(clm(formula, data = frame)), read = coef)
}
