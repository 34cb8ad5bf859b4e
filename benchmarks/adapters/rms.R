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

validate <- function(task) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  work <- function() {
    set.seed(1)
    rms::validate(lrm(formula, data = frame, x = TRUE, y = TRUE), B = 200)[, "index.corrected"]
  }
  read <- function(result) {
    figures <- c((1 + result[["Dxy"]]) / 2, result[["B"]], result[["Slope"]])
    cbind(setNames(figures, c("auc", "brier", "calibration_slope")), NA)
  }
  list(work = work, read = read)
}
