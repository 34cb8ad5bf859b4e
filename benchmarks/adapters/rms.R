library(rms)

ordinal <- function(task) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  work <- function() {
    fit <- orm(formula, data = frame)
    list(estimates = coef(fit), covariance = vcov(fit, intercepts = "none"))
  }
  # Its intercepts are not thresholds, so only the slopes are compared.
  read <- function(result) {
    errors <- sqrt(diag(as.matrix(result$covariance)))
    slopes <- tail(result$estimates, length(errors))
    cbind(setNames(slopes, sub("=", "", names(slopes))), unname(errors))
  }
  list(work = work, read = read)
}
