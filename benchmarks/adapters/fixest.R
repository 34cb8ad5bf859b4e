library(fixest)
setFixest_nthreads(task$cores)
setFixest_notes(FALSE)

absorbing_formula <- function(task) {
  kept <- paste(setdiff(task$terms, task$absorb), collapse = " + ")
  absorbed <- if (length(task$absorb)) paste("|", paste(task$absorb, collapse = " + "))
  as.formula(paste(task$outcome, "~", kept, absorbed))
}

prepare <- function(task, fit, ...) {
  frame <- load_frame(task)
  formula <- absorbing_formula(task)
  weights <- if (!is.null(task$weights)) frame[[task$weights]]
  work <- function() coeftable(fit(formula, frame, vcov = "iid", weights = weights, ...))
  list(work = work, read = identity)
}

lm <- function(task) prepare(task, feols)

# By default it scales the errors for degrees of freedom, which R's glm does not.
glm <- function(task) prepare(task, feglm, family = task$family, ssc = ssc(K.adj = FALSE))
