"""Sample size, power and detectable effects."""

import farr
from reference.cases import Case

R_SETUP = """
root <- function(f, lower, upper) uniroot(f, c(lower, upper), tol = 1e-13)$root
t_plan <- function(...) power.t.test(..., tol = 1e-13)
p_plan <- function(...) power.prop.test(..., tol = 1e-13)
# Farrington and Manning's power, with the restricted estimates from the binomial score
restricted <- function(n, p1, p2, ratio, shift, alpha) {
  score <- function(p) (p1 - p) / (p * (1 - p)) +
    ratio * (p2 - p - shift) / ((p + shift) * (1 - p - shift))
  q <- root(score, max(0, -shift) + 1e-9, min(1, 1 - shift) - 1e-9)
  se <- function(a, b) sqrt(a * (1 - a) / n + b * (1 - b) / (n * ratio))
  pnorm((abs(p2 - p1 - shift) - qnorm(1 - alpha) * se(q, q + shift)) / se(p1, p2))
}
"""
means, proportions = farr.power_means, farr.power_proportions
correlation, survival = farr.power_correlation, farr.power_survival
TYPES = {"two_sample": "two.sample", "one_sample": "one.sample", "paired": "paired"}
SIDES = {1: "one.sided", 2: "two.sided"}


def t_case(design, sides):
    given = {"sd": 12, "design": design, "sides": sides, "alpha": 0.01}
    r = f"sd = 12, type = '{TYPES[design]}', alternative = '{SIDES[sides]}', sig.level = .01"
    return Case(
        f"t test, {design}, {sides} sides",
        f"c(t_plan(delta = 5, power = .9, {r})$n, t_plan(delta = 30, power = .8, {r})$n, "
        f"t_plan(9, 5, {r})$power, t_plan(3, power = .95, {r})$delta)",
        lambda: [
            means(5, power=0.9, **given).n_exact,
            means(-30, power=0.8, **given).n_exact,
            means(5, n=9, **given).power,
            means(n=3, power=0.95, **given).difference,
        ],
    )


def proportions_case(p1, p2, sides):
    r = f"p1 = {p1}, alternative = '{SIDES[sides]}'"
    return Case(
        f"proportions {p1} and {p2}, {sides} sides",
        f"c(p_plan(p2 = {p2}, power = .9, {r})$n, p_plan(80, p2 = {p2}, {r})$power, "
        f"p_plan(800, power = .8, {r})$p2)",
        lambda: [
            proportions(p1, p2, power=0.9, sides=sides).n_exact,
            proportions(p1, p2, n=80, sides=sides).power,
            proportions(p1, n=800, power=0.8, sides=sides).p2,
        ],
    )


CASES = [
    *(t_case(design, sides) for design in TYPES for sides in SIDES),
    *(
        proportions_case(p1, p2, sides)
        for p1, p2 in [(0.5, 0.75), (0.02, 0.01), (0.9, 0.6)]
        for sides in SIDES
    ),
    Case(
        "unequal groups",
        "pwr::pwr.t2n.test(33, 50, .5, .025, alternative = 'greater')$power",
        lambda: means(6, sd=12, n=33, ratio=1.5).power,
    ),
    Case(
        "unequal proportions",
        "Hmisc::bsamsize(.3, .15, fraction = 1 / 3)[[1]]",
        lambda: proportions(0.3, 0.15, power=0.8, ratio=2).n_exact,
    ),
    Case(
        "drop-out",
        "c(t_plan(delta = 5, sd = 12, power = .9)$n / .85, t_plan(85, 5, 12)$power)",
        lambda: [
            means(5, sd=12, power=0.9, dropout=0.15).n_exact,
            means(5, sd=12, n=100, dropout=0.15).power,
        ],
    ),
    Case(
        "a t test of the clusters' means",
        "20 * t_plan(delta = 5, sd = 12 * sqrt(.05 + .95 / 20), power = .9)$n",
        lambda: means(5, sd=12, power=0.9, cluster_size=20, icc=0.05).n_exact,
    ),
    Case(
        "the size of a fixed number of clusters",
        "8 * root(function(m) t_plan(8, 5, 12 * sqrt(.05 + .95 / m))$power - .8, 1, 1e3)",
        lambda: means(5, sd=12, power=0.8, clusters=8, icc=0.05).n_exact,
    ),
    Case(
        "non-inferior means",
        "sapply(c(4, 2), function(d) t_plan(delta = d, sd = 12, power = .9, sig.level = .025, "
        "alternative = 'one.sided')$n)",
        lambda: [
            means(1, sd=12, power=0.9, margin=3, better=better).n_exact
            for better in ("higher", "lower")
        ],
    ),
    Case(
        "non-inferior proportions",
        "c(restricted(200, .85, .83, 2, -.1, .025), restricted(900, .05, .05, 1, .03, .05))",
        lambda: [
            proportions(0.85, 0.83, n=200, ratio=2, margin=0.1, better="higher").power,
            proportions(0.05, 0.05, n=900, margin=0.03, better="lower", alpha=0.05, sides=1).power,
        ],
    ),
    Case(
        "one proportion",
        "{h <- pwr::ES.h(.2, .3); c(pwr::pwr.p.test(h, 40)$power, "
        "pwr::pwr.p.test(h, 40, alternative = 'less')$power, "
        "root(function(n) pwr::pwr.p.test(h, n)$power - .8, 2, 1e4))}",
        lambda: [
            proportions(0.3, 0.2, n=40, design="one_sample").power,
            proportions(0.3, 0.2, n=40, design="one_sample", sides=1).power,
            proportions(0.3, 0.2, power=0.8, design="one_sample").n_exact,
        ],
    ),
    Case(
        "correlation",
        "c(pwr::pwr.r.test(12, .3)$power, pwr::pwr.r.test(30, -.3, alternative = 'less')$power, "
        "root(function(n) pwr::pwr.r.test(n, .3)$power - .8, 5, 1e4), "
        "root(function(r) pwr::pwr.r.test(50, r)$power - .9, .01, .99))",
        lambda: [
            correlation(0.3, n=12).power,
            correlation(-0.3, n=30, sides=1).power,
            correlation(0.3, power=0.8).n_exact,
            correlation(n=50, power=0.9).r,
        ],
    ),
    Case(
        "Schoenfeld",
        "{z <- qnorm(.975) + qnorm(.8); c(4.5 * z^2 / log(.7)^2, 4 * z^2 / log(1.3)^2, "
        "exp(-2 * z / sqrt(300)), pnorm(log(1.5) * sqrt(400 * .3) / 2 - qnorm(.975)))}",
        lambda: [
            survival(0.7, power=0.8, ratio=2).events_exact,
            survival(1, power=0.8, margin=1.3).events_exact,
            survival(events=300, power=0.8).hazard_ratio,
            survival(1.5, n=200, event_probability=0.3).power,
        ],
    ),
    Case(
        "precision",
        "c(diff(t.test(12 * scale(1:30), conf.level = .9)$conf.int) / 2, "
        "diff(prop.test(90, 100, correct = FALSE)$conf.int) / 2, (qnorm(.975) / .05)^2 * .16 / .7)",
        lambda: [
            farr.precision_mean(12, n=30, level=0.9).half_width,
            farr.precision_proportion(0.9, n=500, measure="sensitivity", prevalence=0.2).half_width,
            farr.precision_proportion(
                0.8, half_width=0.05, method="wald", measure="specificity", prevalence=0.3
            ).n_exact,
        ],
    ),
]
