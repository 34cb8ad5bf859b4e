prepare <- function(task, fit, ...) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  case_weights <- if (!is.null(task$weights)) frame[[task$weights]]
  list(work = function() summary(fit(formula, frame, weights = case_weights, ...)), read = coef)
}

lm <- function(task) prepare(task, stats::lm)

glm <- function(task) prepare(task, stats::glm, family = task$family)
