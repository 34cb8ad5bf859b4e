"""What is timed, and against whom.

To add a job, add an entry to JOBS. If its `method` is new, add a function of that name to the
file in adapters/ of each tool that takes part. Farr comes first in a list of contenders, since
the others are checked against the first.
"""

from contenders import (
    BARE_READ,
    BASE_R,
    FARR_FILES,
    FARR_FRAMES,
    FAST_GLM,
    FAST_LM,
    FASTEST_GLM,
    FIXEST,
    GLM_TOLERANCE,
    GLUM,
    LIFELINES,
    NNET,
    PANDAS,
    POLARS,
    POLARS_DS,
    R_ORDINAL,
    READ,
    RMS,
    RUSTYSTATS,
    SCIKIT_LEARN,
    SCIPY,
    SLOW_GLM,
    SLOW_LM,
    STATSMODELS,
    absorbing,
    analysis_job,
    by_arm_job,
    categories_job,
    classical_job,
    correlation_job,
    cox_job,
    glm_job,
    model,
    plot_job,
    publish_job,
    xs,
)
from harness.records import Call, Command, Job
from shapes import SHAPES

SMALL_MODEL = model("SBP", "SEX", "BMI", "FBS")
RISK = model("htn", "SEX", "SBP", "BMI", "FBS", family="binomial", exposure="SEX")
TRIAL = model("event", "arm", *xs(10))
SCREENING = model("SBP", "SEX", "BTH_G", "DIS", "BMI", "FBS")
SCREENING_FORMULA = "SBP ~ factor(SEX) + factor(BTH_G) + factor(DIS) + BMI + FBS"

JOBS = {
    "lm_factors": Job(
        "three factors and two measurements",
        workload="screening",
        method="lm",
        spec=SCREENING,
        contenders=[*FARR_FRAMES, *FARR_FILES, *FAST_LM, absorbing("BTH_G")],
        slow=SLOW_LM,
    ),
    "lm_dense": Job(
        "twenty measurements",
        workload="wide",
        method="lm",
        spec=model("y", *xs(20)),
        contenders=[*FARR_FRAMES, *FARR_FILES, *FAST_LM],
        slow=SLOW_LM,
    ),
    "small": Job(
        "200 fits, as in a simulation",
        workload="screening",
        method="lm",
        spec=model("SBP", "SEX", "DIS", "BMI", "FBS"),
        contenders=[*FARR_FRAMES, BASE_R],
        slow=[STATSMODELS],
        rows=1000,
        calls=200,
    ),
    "lm_missing": Job(
        "missing values in two measurements",
        workload="gappy",
        method="lm",
        spec=SCREENING,
        contenders=[*FARR_FRAMES, *FAST_LM, absorbing("BTH_G")],
        slow=SLOW_LM,
    ),
    "lm_sites": Job(
        "text factors, one with 200 levels",
        workload="wide",
        method="lm",
        spec=model("y", "arm", *xs(5), "site"),
        contenders=[*FARR_FRAMES, GLUM, absorbing("site")],
        slow=[POLARS_DS, RUSTYSTATS, FIXEST, *SLOW_LM],
    ),
    "lm_crossed": Job(
        "factor x factor",
        workload="screening",
        method="lm",
        spec=model("SBP", "SEX", "BTH_G", "BMI", "SEX:BTH_G"),
        contenders=[*FARR_FRAMES, *FAST_LM],
        slow=SLOW_LM,
    ),
    "lm_spline": Job(
        "factor x spline",
        workload="wide",
        method="lm",
        spec=model("y", "arm", "bs(x1, df=5)", "x2", "arm:bs(x1, df=5)"),
        contenders=[*FARR_FRAMES, GLUM, RUSTYSTATS, FIXEST],
        slow=SLOW_LM,
        tolerance=1e-3,  # rustystats' splines differ from R's in the fifth digit
    ),
    "lm_weights": Job(
        "weights",
        workload="wide",
        method="lm",
        spec=model("y", "arm", *xs(10), weights="time"),
        # polars-ds 0.13 cannot take weights on Polars 2.
        contenders=[*FARR_FRAMES, GLUM, RUSTYSTATS, FIXEST, absorbing("arm")],
        slow=SLOW_LM,
    ),
    "logit_factors": glm_job(
        "two factors and three measurements",
        workload="hypertension",
        spec=model("htn", "SEX", "BTH_G", "SBP", "BMI", "FBS"),
        peers=[*FAST_GLM, absorbing("BTH_G")],
        slow=SLOW_GLM,
    ),
    "logit_dense": glm_job(
        "twenty measurements",
        workload="wide",
        spec=model("event", *xs(20)),
        peers=FAST_GLM,
        slow=SLOW_GLM,
    ),
    "logit_sites": glm_job(
        "text factors, one with 200 levels",
        workload="wide",
        spec=model("event", "arm", *xs(5), "site"),
        peers=[GLUM, absorbing("site")],
        slow=[RUSTYSTATS],
    ),
    "poisson": glm_job(
        "counts",
        workload="wide",
        spec=model("visits", "arm", *xs(10), family="poisson"),
        peers=FASTEST_GLM,
    ),
    "logit_sorted": glm_job(
        "a file sorted by the outcome and a predictor", "ordered", TRIAL, FASTEST_GLM
    ),
    "logit_rare_outcome": glm_job("one event in 2,000", "rare_outcome", TRIAL, FASTEST_GLM),
    "logit_rare_level": glm_job("a level with 20 rows", "rare_level", TRIAL, FASTEST_GLM),
    "cox": cox_job("a factor and ten measurements, with times in days", "follow_up"),
    "cox_untied": cox_job("no tied times", "untied", slow=[LIFELINES]),
    "cox_strata": cox_job("10,000 strata", "follow_up", "clinic", slow=[LIFELINES]),
    "cox_concordance": cox_job(
        "the fit and its concordance", "follow_up", slow=[LIFELINES], method="concordance"
    ),
    "cox_concordance_untied": cox_job(
        "the same with no tied times", "untied", slow=[LIFELINES], method="concordance"
    ),
    "ordinal": categories_job("four grades", "ordinal", [R_ORDINAL, RMS, STATSMODELS]),
    "multinomial": categories_job(
        "four categories", "multinomial", [SCIKIT_LEARN, STATSMODELS, NNET]
    ),
    "kaplan_meier": by_arm_job("three curves and their medians", "follow_up", "kaplan_meier"),
    "kaplan_meier_untied": by_arm_job("the same with no tied times", "untied", "kaplan_meier"),
    "logrank": by_arm_job("three arms", "follow_up", "logrank"),
    "t_test": classical_job("t_test", "SBP ~ SEX"),
    "oneway_test": classical_job("oneway_test", "SBP ~ DIS"),
    "chisq_test": classical_job("chisq_test", "DIS ~ BTH_G"),
    # Unrelated variables, since a p-value that underflows to 0 would agree with anything.
    "fisher_test": classical_job("fisher_test", "coin ~ SEX", "coins", figure="p_value"),
    "prop_test": classical_job("prop_test", "htn ~ SEX", "hypertension"),
    "pearson": correlation_job("pearson", "SBP ~ DBP", "screening", [SCIPY, POLARS, BASE_R]),
    "spearman": correlation_job("spearman", "SBP ~ DBP", "screening", [SCIPY, POLARS, BASE_R]),
    "spearman_continuous": correlation_job("spearman", "x1 ~ x2", "wide", [SCIPY, POLARS, BASE_R]),
    # R compares every pair of rows, which would take hours.
    "kendall": correlation_job("kendall", "SBP ~ DBP", "screening", [SCIPY]),
    "wilcoxon_test": classical_job("wilcoxon_test", "SBP ~ SEX", peers=[SCIPY], slow=[BASE_R]),
    "kruskal_test": classical_job("kruskal_test", "SBP ~ DIS", peers=[SCIPY], slow=[BASE_R]),
    "describe": Job(
        "four measurements",
        workload="screening",
        method="describe",
        spec={"terms": ["SBP", "DBP", "FBS", "BMI"]},
        contenders=[*FARR_FRAMES, POLARS, PANDAS, BASE_R],
        tolerance=1e-8,
    ),
    "hc3": analysis_job(
        "HC3 errors, against sandwich::vcovHC",
        "robust",
        "screening",
        {**SMALL_MODEL, "vcov": "HC3"},
        label="Farr, with its fit",
    ),
    "clustered": analysis_job(
        "errors for 200 clusters, against sandwich::vcovCL",
        "robust",
        "wide",
        model("y", "arm", *xs(3), vcov="HC1", cluster="site"),
        label="Farr, with its fit",
    ),
    "marginal": analysis_job(
        "a standardised risk difference, against model.matrix",
        "marginal",
        "hypertension",
        RISK,
        tolerance=GLM_TOLERANCE,
    ),
    "check": analysis_job(
        "against resettest, bptest, cooks.distance and vif", "check", "screening", SMALL_MODEL
    ),
    "leave_one_out": analysis_job(
        "against hatvalues", "leave_one_out", "screening", SMALL_MODEL, tolerance=1e-9
    ),
    "report": publish_job(
        "a whole report as HTML", "report", RISK, "the bare fit", {"method": "bare_fit"}
    ),
    "plot_line": plot_job("fit", model("SBP", "BMI", "SEX")),
    "plot_box": plot_job("box", SMALL_MODEL),
    "plot_diagnostics": plot_job("diagnostics", SMALL_MODEL),
    "plot_curve": plot_job("dose_response", model("SBP", "ns(BMI, 3)")),
    "plot_logistic": plot_job("fit", model("htn", "BMI", "SEX", family="binomial")),
    "plot_roc": plot_job("roc", RISK),
    "read": Job(
        "a clean CSV file, against a bare polars.read_csv",
        workload="screening",
        method="read",
        contenders=[READ, BARE_READ],
    ),
    "read_wide": Job(
        "a clean CSV file of long decimals and text",
        workload="wide",
        method="read",
        contenders=[READ, BARE_READ],
    ),
    "read_semicolons": Job(
        "semicolons and decimal commas, against a bare polars.read_csv of the clean file",
        workload="screening",
        method="read",
        contenders=[Call("Farr", "farr", "farr", {"semicolons": 1}), BARE_READ],
    ),
    "command": Job(
        "whole processes, from a CSV file to a printed table",
        workload="screening",
        contenders=[
            Command("farr lm", "farr", ["-m", "farr", "lm", SCREENING_FORMULA, "{csv}"]),
            Command("polars-ds script", "python", ["scripts/lm_polars_ds.py", "{csv}"]),
            Command("R script", "r", ["scripts/lm.R", "{csv}"]),
        ],
    ),
    **SHAPES,
}

# The jobs whose ratios make up the geometric mean.
HEADLINE = [
    "lm_factors",
    "lm_dense",
    "logit_factors",
    "logit_dense",
    "logit_sites",
    "cox",
    "ordinal",
]

# Names that stand for several jobs.
GROUPS = {
    group: [name for name, job in JOBS.items() if job.method in methods and name not in SHAPES]
    for group, methods in {
        "lm": ["lm"],
        "glm": ["glm"],
        "outcomes": ["cox", "concordance", "ordinal", "multinomial", "kaplan_meier", "logrank"],
        "files": ["read"],
        "classical": ["classical", "describe"],
        "analysis": ["robust", "marginal", "check", "leave_one_out"],
        "publish": ["report", "plot"],
    }.items()
} | {"shapes": list(SHAPES), "headline": HEADLINE}
