lm <- function(task) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  case_weights <- if (!is.null(task$weights)) frame[[task$weights]]
  list(work = function() summary(stats::lm(formula, frame, weights = case_weights)), read = coef)
}
