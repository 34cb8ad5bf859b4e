# What follows a fit. The fit itself is made off the clock.

fit_model <- function(task) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, task$outcome)
  if (is.null(task$family)) lm(formula, frame) else glm(formula, task$family, frame)
}

robust <- function(task) {
  fit <- fit_model(task)
  work <- function() sandwich::vcovHC(fit, task$vcov)
  if (!is.null(task$cluster)) {
    cluster <- load_frame(task)[[task$cluster]]
    work <- function() sandwich::vcovCL(fit, cluster, task$vcov)
  }
  list(work = work, read = function(covariance) cbind(coef(fit), sqrt(diag(covariance))))
}

marginal <- function(task) {
  fit <- fit_model(task)
  standardise <- function(level) {
    frame <- fit$model
    frame[[task$exposure]][] <- level
    x <- model.matrix(terms(fit), frame)
    risk <- plogis(drop(x %*% coef(fit)))
    c(mean(risk), crossprod(x, risk * (1 - risk)) / nrow(x))
  }
  work <- function() {
    each <- sapply(fit$xlevels[[task$exposure]], standardise)
    change <- each[, 2] - each[, 1]
    rbind(difference = c(change[1], sqrt(change[-1] %*% vcov(fit) %*% change[-1])))
  }
  list(work = work, read = identity)
}

check <- function(task) {
  fit <- fit_model(task)
  work <- function() {
    list(
      reset = lmtest::resettest(fit), variance = lmtest::bptest(fit),
      cooks = cooks.distance(fit), vif = car::vif(fit)
    )
  }
  list(work = work, read = function(found) rbind(largest_cooks_d = c(max(found$cooks), NA)))
}

leave_one_out <- function(task) {
  fit <- fit_model(task)
  work <- function() sqrt(mean((resid(fit) / (1 - hatvalues(fit)))^2))
  list(work = work, read = function(rmse) rbind(rmse = c(rmse, NA)))
}
