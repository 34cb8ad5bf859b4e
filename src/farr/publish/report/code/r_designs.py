"""Surveys, propensity weights and matching in R."""

from collections.abc import Iterator
from math import isfinite

from farr.designs import match, propensity
from farr.designs.survey import SurveySource
from farr.models.base.info import RCall
from farr.models.fit import Fit
from farr.publish.report.code.r_formulas import formula_of
from farr.publish.report.code.r_values import column, symbol, vector

# By estimand: the weight of the target population, and the slope of its log in the score's logit.
_TARGETS = {
    "ATE": ("1", "0"),
    "ATT": ("propensity", "1 - propensity"),
    "overlap": ("propensity * (1 - propensity)", "1 - 2 * propensity"),
}

_STACKED = """\
# The covariance, with the equations of the propensity score stacked with the model's.
stacked <- function(model, treatment) {{
  own <- sandwich::estfun(model); rows <- rownames(own)
  propensity <- fitted(treatment)
  slopes <- model.matrix(treatment) * ({slope} - (treatment$y - propensity))
  influence <- sandwich::estfun(treatment) %*% vcov(treatment) %*% crossprod(slopes[rows, ], own)
  influence[rows, ] <- influence[rows, ] + own
  crossprod(influence %*% sandwich::bread(model) / nrow(own))
}}"""


def survey_lines(design: SurveySource) -> Iterator[str]:
    step, weights = design.step, symbol(design.weights)
    names = vector(dict.fromkeys(filter(None, [design.weights, step.population, *design.columns])))
    yield "# The design of the whole sample. The rows that are analysed are a subset of it."
    yield "d$.row <- seq_len(nrow(d))"
    yield f'sampled <- d[c(".row", {names})]'
    yield f"sampled${weights}[is.na(sampled${weights})] <- 0"
    yield "sampled <- na.omit(sampled)"
    if step.replicates:
        scales = ", ".join(f"{scale:.15g}" for scale in design.scales)
        if len(set(design.scales)) == 1:
            scales = f"rep({design.scales[0]:.15g}, {len(design.scales)})"
        else:
            scales = f"c({scales})"
        yield f"whole <- svrepdesign(data = sampled, weights = ~{weights},"
        yield f"  repweights = sampled[{vector(step.replicates)}],"
        yield f'  type = "other", scale = 1, rscales = {scales}, mse = FALSE)'
        return
    if step.lonely:
        yield f'options(survey.lonely.psu = "{step.lonely}")'
    roles = {"ids": step.psu, "strata": step.strata, "fpc": step.population}
    given = [f"{role} = ~{symbol(name)}" for role, name in roles.items() if name]
    given = given if step.psu else ["ids = ~1", *given]
    yield f"whole <- svydesign({', '.join(given)}, weights = ~{weights},"
    yield "  nest = TRUE, data = sampled)"


def survey_call(fit: Fit, call: RCall) -> RCall | None:
    """The survey package's counterpart of a call, if the fit is of a survey and there is one."""
    if not isinstance(design := fit.study_design, SurveySource):
        return None
    match call.function:
        case "lm" | "glm":
            found = RCall("svyglm", call.arguments, prediction=f"as.vector({call.prediction})")
        case "coxph":
            ties = call.arguments[0].replace("ties", "method")  # the only name that it passes on
            found = RCall("svycoxph", (ties,), df="model$degf.resid")
        case "ordinal::clm":
            link = "" if not call.arguments else f'method = "{fit.info.link.name}", '
            # svyolr differentiates numerically; its default step gives errors to about 3 digits.
            steps = f"ndeps = rep(1e-6, {fit.coefficients.kept.sum()})"
            found = RCall(
                "svyolr",
                (f"{link}control = list(reltol = 1e-14, maxit = 1000, {steps})",),
                df="model$df.residual",
                prediction=None,
            )
        case _:
            return None
    df = f"{design.step.df:g}" if design.step.df else found.df
    return found._replace(library=call.library, covariance="vcov(model)", df=df)


def _score_lines(design: propensity.TreatmentDesign) -> Iterator[str]:
    yield "# The propensity score"
    yield f"treatment_model <- glm({formula_of(design.fit)},"
    yield "  binomial, d, control = glm.control(epsilon = 1e-12, maxit = 100))"
    yield "scored <- match(names(treatment_model$y), rownames(d))"
    yield "d$.treated <- replace(rep(NA, nrow(d)), scored, treatment_model$y == 1)"
    yield "d$propensity <- replace(rep(NA, nrow(d)), scored, fitted(treatment_model))"


def propensity_lines(design: propensity.PropensitySource) -> Iterator[str]:
    target, weight = _TARGETS[design.estimand][0], column(propensity.WEIGHT)
    yield from _score_lines(design)
    yield f"{weight} <- with(d, {target} / ifelse(.treated, propensity, 1 - propensity))"
    if trim := design.step.trim:
        yield f"{weight}[which(pmin(d$propensity, 1 - d$propensity) < {trim:.15g})] <- 0"


def stacked_definition(estimand: str) -> str:
    return _STACKED.format(slope=_TARGETS[estimand][1])


def match_lines(design: match.MatchedSource) -> Iterator[str]:
    step = design.step
    yield from _score_lines(design)
    yield "# Of rows with the same score, MatchIt may take others than Farr did."
    options = ['m.order = "largest"', f"ratio = {step.ratio}"]
    if isfinite(step.caliper):
        yield f"caliper <- {step.caliper:.15g} * sd(qlogis(d$propensity), na.rm = TRUE)"
        options.append("caliper = caliper, std.caliper = FALSE")
    if step.exact:
        options.append(f"exact = ~{' + '.join(map(symbol, step.exact))}")
    yield f"d <- d[complete.cases(d[{vector([propensity.SCORE, *(step.exact or ())])}]), ]"
    yield "matched <- MatchIt::matchit(.treated ~ propensity, d, distance = qlogis(d$propensity),"
    yield f"  {', '.join(options)})"
    yield f"{column(match.SET)} <- as.integer(matched$subclass)"
    yield f"{column(match.WEIGHT)} <- matched$weights"
    yield "d <- d[matched$weights > 0, ]"
