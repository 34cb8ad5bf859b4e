library(survival)

prepare <- function(task, fit, read) {
  frame <- load_frame(task)
  formula <- reformulate(task$terms, str2lang(task$outcome))
  list(work = function() fit(formula, frame), read = read)
}

coefficients_of <- function(fit) cbind(coef(fit), sqrt(diag(vcov(fit))))

cox <- function(task) prepare(task, coxph, coefficients_of)

concordance <- function(task) {
  prepare(task, coxph, function(fit) {
    rbind(coefficients_of(fit), concordance = fit$concordance[c("concordance", "std")])
  })
}

kaplan_meier <- function(task) {
  medians <- function(formula, frame) quantile(survfit(formula, frame), 0.5)$quantile
  prepare(task, medians, function(found) {
    cbind(setNames(found[, 1], sub(".*=", "", rownames(found))), NA)
  })
}

logrank <- function(task) {
  prepare(task, survdiff, function(test) rbind(statistic = c(test$chisq, NA)))
}
