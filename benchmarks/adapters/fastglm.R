library(fastglm)

glm <- function(task) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms)
  family <- match.fun(task$family)()
  cholesky <- 2
  work <- function() {
    fastglm(model.matrix(formula, frame), frame[[task$outcome]], family = family, method = cholesky)
  }
  list(work = work, read = function(fit) cbind(coef(fit), fit$se))
}
