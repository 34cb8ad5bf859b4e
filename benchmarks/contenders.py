"""The tools that take part in the jobs, and short ways to write a job."""

from collections.abc import Sequence

from harness.records import Call, Job

FARR = Call("Farr, Polars frame", "farr", "farr", {"source": "polars"})
FARR_PANDAS = Call("Farr, pandas frame", "farr", "farr", {"source": "pandas"})
FARR_FRAMES = [FARR, FARR_PANDAS]
FARR_FILES = [
    Call("Farr, CSV path", "farr", "farr", {"source": "csv"}, rated=False),
    Call("Farr, Parquet path", "farr", "farr", {"source": "parquet"}, rated=False),
]

GLUM = Call("glum", "python", "glum")
POLARS_DS = Call("polars-ds", "python", "polars_ds")
RUSTYSTATS = Call("rustystats", "python", "rustystats")
STATSMODELS = Call("statsmodels", "python", "statsmodels")
SCIKIT_LEARN = Call("scikit-learn, no errors", "python", "scikit_learn")
FASTGLM = Call("fastglm", "r", "fastglm")
FIXEST = Call("fixest", "r", "fixest")
BASE_R = Call("R", "r", "stats")
SCIPY = Call("SciPy", "python", "scipy")
POLARS = Call("Polars", "python", "polars")
PANDAS = Call("pandas", "python", "pandas")
LIFELINES = Call("lifelines", "python", "lifelines")
PYPI_SURVIVAL = Call("survival (PyPI)", "python", "survival")
R_SURVIVAL = Call("R survival", "r", "survival")
R_ORDINAL = Call("R ordinal", "r", "ordinal")
RMS = Call("R rms", "r", "rms")
NNET = Call("R nnet", "r", "nnet")

SURVIVAL_PACKAGES = [PYPI_SURVIVAL, R_SURVIVAL]
FAST_LM = [GLUM, POLARS_DS, RUSTYSTATS, FIXEST]
SLOW_LM = [BASE_R, STATSMODELS]
FASTEST_GLM = [GLUM, SCIKIT_LEARN, RUSTYSTATS]
FAST_GLM = [*FASTEST_GLM, FASTGLM]
SLOW_GLM = [FIXEST, *SLOW_LM]

# The peers stop iterating sooner than Farr, and those that follow R's glm take their standard
# errors from the weights of the step before the last. Tightening them would slow them unfairly.
# Their gaps reach 4e-4 standard errors at 50,000 rows, and the errors shrink as rows are added.
GLM_TOLERANCE = 1e-2

READ = Call("Farr", "farr", "farr", {"semicolons": 0})
BARE_READ = Call("Polars", "python", "polars")


def absorbing(*factors: str) -> Call:
    return Call("fixest absorbed", "r", "fixest", {"absorb": list(factors)})


def model(outcome: str, *terms: str, **options: str) -> dict:
    return {"outcome": outcome, "terms": list(terms), **options}


def xs(count: int) -> list[str]:
    return [f"x{i + 1}" for i in range(count)]


def glm_job(
    about: str,
    workload: str,
    spec: dict,
    peers: list[Call],
    slow: Sequence[Call] = (),
    rows_divisor: int = 1,
) -> Job:
    return Job(
        about,
        workload,
        rows_divisor=rows_divisor,
        contenders=[*FARR_FRAMES, *peers],
        slow=list(slow),
        method="glm",
        spec={"family": "binomial", **spec},
        tolerance=GLM_TOLERANCE,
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
    return Job(
        formula,
        workload,
        contenders=[*FARR_FRAMES, *peers],
        slow=list(slow),
        method="classical",
        spec=model(*formula.split(" ~ "), test=test, figure=figure, **options),
        tolerance=1e-8,
    )


def correlation_job(
    method: str, formula: str, workload: str, peers: Sequence[Call], slow: Sequence[Call] = ()
) -> Job:
    return classical_job("cor_test", formula, workload, peers, slow, "estimate", correlation=method)


def analysis_job(
    about: str, method: str, workload: str, spec: dict, label: str = "Farr", **options: float
) -> Job:
    """R starts from a finished fit, and so does Farr unless its label says otherwise."""
    bare = {"source": "polars", "method": "bare_fit"}
    contenders = [
        Call(label, "farr", "farr", {"source": "polars"}),
        Call("Farr, the bare fit", "farr", "farr", bare, rated=False, yardstick=True),
        Call("R", "r", "analysis"),
    ]
    return Job(about, workload, contenders, method=method, spec=spec, **options)


def publish_job(about: str, method: str, spec: dict, yardstick: str, options: dict) -> Job:
    """No peer does the same work, so its cost is counted in other work of Farr's."""
    contenders = [
        Call("Farr", "farr", "farr"),
        Call(f"Farr, {yardstick}", "farr", "farr", options, rated=False, yardstick=True),
    ]
    return Job(about, "hypertension", contenders, method=method, spec={**spec, "source": "polars"})


def plot_job(kind: str, spec: dict) -> Job:
    about = f"the {kind} plot of a finished fit, as a PNG"
    return publish_job(about, "plot", {**spec, "kind": kind}, "1,000 rows", {"thinned_to": 1000})


def cox_job(
    about: str, workload: str, *strata: str, slow: Sequence[Call] = (), method: str = "cox"
) -> Job:
    """Both survival packages find the concordance in every fit; Farr and lifelines if asked."""
    peers = [peer for peer in [LIFELINES, *SURVIVAL_PACKAGES] if peer not in slow]
    spec = model(SURVIVAL, "arm", *xs(10), *(f"strata({name})" for name in strata))
    contenders = [*FARR_FRAMES, *peers]
    return Job(about, workload, contenders, list(slow), method, spec, tolerance=GLM_TOLERANCE)


def by_arm_job(about: str, workload: str, method: str) -> Job:
    contenders = [*FARR_FRAMES, LIFELINES, *SURVIVAL_PACKAGES]
    spec = model(SURVIVAL, "arm")
    return Job(about, workload, contenders, method=method, spec=spec, tolerance=1e-8)


def categories_job(about: str, method: str, peers: list[Call]) -> Job:
    return Job(
        about,
        "follow_up",
        contenders=[*FARR_FRAMES, *peers],
        method=method,
        spec=model("grade", "arm", *xs(10)),
        rows_divisor=5,
        tolerance=GLM_TOLERANCE,
    )


SURVIVAL = "Surv(time, died)"
