library(fixest)
setFixest_nthreads(task$cores)
setFixest_notes(FALSE)

absorbing_formula <- function(task) {
  kept <- paste(setdiff(task$terms, task$absorb), collapse = " + ")
  as.formula(paste(task$outcome, "~", paste(c(kept, task$absorb), collapse = " | ")))
}

lm <- function(task) {
  frame <- load_frame(task)
  formula <- absorbing_formula(task)
  weights <- if (!is.null(task$weights)) frame[[task$weights]]
  work <- function() coeftable(feols(formula, frame, vcov = "iid", weights = weights))
  list(work = work, read = identity)
}
