prepare <- function(task, fit, ...) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  case_weights <- if (!is.null(task$weights)) frame[[task$weights]]
  list(work = function() summary(fit(formula, frame, weights = case_weights, ...)), read = coef)
}

lm <- function(task) prepare(task, stats::lm)

glm <- function(task) prepare(task, stats::glm, family = task$family)

classical <- function(task) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  y <- frame[[task$outcome]]
  x <- frame[[task$terms]]
  work <- switch(task$test,
    t_test = function() t.test(formula, frame),
    oneway_test = function() oneway.test(formula, frame),
    wilcoxon_test = function() wilcox.test(formula, frame),
    kruskal_test = function() kruskal.test(formula, frame),
    chisq_test = function() chisq.test(table(x, y)),
    prop_test = function() prop.test(table(x, y)),
    fisher_test = function() fisher.test(table(x, y)),
    cor_test = function() cor.test(y, x, method = task$correlation, exact = FALSE)
  )
  read <- function(result) figures_alone(result[[sub("_", ".", task$figure)]], task$figure)
  list(work = work, read = read)
}

describe <- function(task) {
  frame <- load_frame(task)[task$terms]
  read <- function(result) {
    figures <- c("min", "q1", "median", "mean", "q3", "max")
    figures_alone(unlist(result), paste(rep(task$terms, each = 6), figures, sep = "_"))
  }
  # The summary of a whole frame does the same work, but keeps only rounded text.
  list(work = function() lapply(frame, summary), read = read)
}

figures_alone <- function(values, names) cbind(setNames(as.numeric(values), names), NA)
