"""Short ways to write a job. Further keywords are fields of `Job`."""

from collections.abc import Sequence

from harness.records import Call, Command, Job
from peers import BASE_R, POLARS, SCIPY, SURVIVAL

FARR_FRAMES = [
    Call("Farr, Polars frame", "farr", "farr", {"source": "polars"}),
    Call("Farr, pandas frame", "farr", "farr", {"source": "pandas"}),
]
FARR_FILES = [
    Call("Farr, CSV path", "farr", "farr", {"source": "csv"}, in_ratio=False),
    Call("Farr, Parquet path", "farr", "farr", {"source": "parquet"}, in_ratio=False),
]

# The peers stop iterating sooner than Farr, and those that follow R's glm take their standard
# errors from the weights of the step before the last. Tightening them would slow them unfairly.
# Their gaps reach 4e-4 standard errors at 50,000 rows, and the errors shrink as rows are added.
ITERATIVE_TOLERANCE = 1e-2


def model(outcome: str, *terms: str, **options: str) -> dict:
    return {"outcome": outcome, "terms": list(terms), **options}


def xs(count: int) -> list[str]:
    return [f"x{i + 1}" for i in range(count)]


def against_r(
    about: str,
    workload: str,
    farr: str,
    r: str,
    r_answer: str = "coef(summary(result))",
    **fields,
) -> Job:
    """One expression in each language, on the data `d`, with no adapter to write.

    Farr's answer is the result's `tidy()`. R's is `r_answer`: a matrix of estimates and standard
    errors, with the terms as row names.
    """
    contenders = [*FARR_FRAMES, Call("R", "r", "expression", {"code": r, "answer": r_answer})]
    fields = {"tolerance": ITERATIVE_TOLERANCE} | fields
    return Job(about, workload, contenders, "expression", {"code": farr}, **fields)


def bootstrap_job(model: str, outcome: str, in_r: str) -> Job:
    """The same 500 draws in both, so their standard errors must agree. {f} is the formula."""
    formula = f"{outcome} ~ {' + '.join(['arm', *xs(4)])}"
    coefficients = f"coef({in_r.format(f=formula)})"
    # glm and coxph evaluate their data twice, so the rows are drawn first.
    draw = f"{{d <- columns[sample(nrow(columns), replace = TRUE), ]; {coefficients}}}"
    return against_r(
        f"500 draws of {model}, against a loop in R",
        "wide",
        farr=f"farr.bootstrap(farr.{model}({formula!r}, d), draws=500)",
        r=f"{{columns <- d[all.vars({formula})]; set.seed(1); replicate(500, {draw})}}",
        r_answer=f"cbind({coefficients}, apply(result, 1, sd))",
        rows=2000,
        tolerance=1e-5,
    )


def frame_job(
    method: str, about: str, workload: str, spec: dict, peers: Sequence[Call], **fields
) -> Job:
    """Farr from both kinds of frame, and the peers, each by its adapter's function `method`."""
    return Job(about, workload, [*FARR_FRAMES, *peers], method, spec, **fields)


def lm_job(about: str, workload: str, spec: dict, peers: Sequence[Call], **fields) -> Job:
    return frame_job("lm", about, workload, spec, peers, **fields)


def glm_job(about: str, workload: str, spec: dict, peers: Sequence[Call], **fields) -> Job:
    spec = {"family": "binomial"} | spec
    return frame_job("glm", about, workload, spec, peers, tolerance=ITERATIVE_TOLERANCE, **fields)


def cox_job(
    about: str, workload: str, *terms: str, slow: Sequence[Call] = (), method: str = "cox"
) -> Job:
    """Both survival packages find the concordance in every fit; Farr and lifelines if asked."""
    peers = [peer for peer in SURVIVAL if peer not in slow]
    spec = model("Surv(time, died)", "arm", *xs(10), *terms)
    return frame_job(method, about, workload, spec, peers, slow=slow, tolerance=ITERATIVE_TOLERANCE)


def survival_by_arm_job(method: str, about: str, workload: str) -> Job:
    spec = model("Surv(time, died)", "arm")
    return frame_job(method, about, workload, spec, SURVIVAL, tolerance=1e-8)


def categorical_job(method: str, about: str, peers: Sequence[Call]) -> Job:
    spec = model("grade", "arm", *xs(10))
    return frame_job(
        method, about, "follow_up", spec, peers, scale=0.2, tolerance=ITERATIVE_TOLERANCE
    )


def classical_job(
    test: str,
    formula: str,
    workload: str = "screening",
    peers: Sequence[Call] = (SCIPY, BASE_R),
    slow: Sequence[Call] = (),
    figure: str = "statistic",
    **options: str,
) -> Job:
    """`figure` is the part of the result that must agree."""
    spec = model(*formula.split(" ~ "), test=test, figure=figure, **options)
    return frame_job("classical", formula, workload, spec, peers, slow=slow, tolerance=1e-8)


def correlation_job(
    method: str, formula: str, workload: str, peers: Sequence[Call] = (SCIPY, POLARS, BASE_R)
) -> Job:
    return classical_job("cor_test", formula, workload, peers, (), "estimate", correlation=method)


def _for_scale(label: str, **options: object) -> Call:
    """Other work of Farr's, whose time puts the job's in proportion."""
    options = {"source": "polars"} | options
    return Call(f"Farr, {label}", "farr", "farr", options, in_ratio=False, checked=False)


BARE_FIT = _for_scale("the bare fit", method="bare_fit")


def analysis_job(method: str, about: str, workload: str, spec: dict, **fields) -> Job:
    """R starts from a finished fit, and so does Farr unless `about` says otherwise."""
    contenders = [FARR_FRAMES[0], BARE_FIT, Call("R", "r", "analysis")]
    return Job(about, workload, contenders, method, spec, **fields)


def plot_job(kind: str, spec: dict) -> Job:
    about = f"the {kind} plot of a finished fit, as a PNG"
    contenders = [FARR_FRAMES[0], _for_scale("1,000 rows", thinned_to=1000)]
    return Job(about, "hypertension", contenders, "plot", spec | {"kind": kind})


def read_job(about: str, workload: str, semicolons: bool = False) -> Job:
    """The peer is a bare polars.read_csv of the clean file."""
    contenders = [Call("Farr", "farr", "farr", {"semicolons": semicolons}), POLARS]
    return Job(about, workload, contenders, "read")


def farr_command(label: str, *arguments: str, **fields: bool) -> Command:
    return Command(label, "farr", ["-m", "farr", *arguments], **fields)


def folder_job(about: str, workload: str, scale: float, *commands: Command) -> Job:
    return Job(f"{about}, in Parquet parts", workload, commands, scale=scale, in_parts=True)
