library(nnet)

multinomial <- function(task) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  # Converged as tightly as the others, so that the answers can be compared.
  work <- function() {
    fit <- multinom(formula, frame, Hess = TRUE, trace = FALSE, reltol = 1e-12, maxit = 1000)
    cbind(sqrt(diag(vcov(fit))), c(t(coef(fit))))[, 2:1]
  }
  list(work = work, read = identity)
}
