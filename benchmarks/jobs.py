"""The list of jobs: what is timed, and against whom.

A job with an R peer needs only an entry, such as `negative_binomial` below. For a peer in Python,
or a call that needs preparation, add a function named for the job's `method` to the file in
adapters/ of each tool that takes part. New tables go in workloads.py.
"""

import peers
import public_api
from design_jobs import DESIGN_JOBS
from harness.records import Command, Job
from job_types import (
    BARE_FIT,
    FARR_FILES,
    FARR_FRAMES,
    ITERATIVE_TOLERANCE,
    against_r,
    analysis_job,
    bootstrap_job,
    categorical_job,
    classical_job,
    correlation_job,
    cox_job,
    farr_command,
    folder_job,
    frame_job,
    glm_job,
    lm_job,
    model,
    plot_job,
    read_job,
    survival_by_arm_job,
    xs,
)

SMALL_MODEL = model("SBP", "SEX", "BMI", "FBS")
RISK = model("htn", "SEX", "SBP", "BMI", "FBS", family="binomial", exposure="SEX")
TRIAL = model("event", "arm", *xs(10))
SCREENING = model("SBP", "SEX", "BTH_G", "DIS", "BMI", "FBS")
SCREENING_FORMULA = "SBP ~ factor(SEX) + factor(BTH_G) + factor(DIS) + BMI + FBS"
LOGISTIC_FORMULA = "I(DIS <= 2) ~ factor(SEX) + factor(BTH_G) + BMI + FBS"
SPLINE = ["arm", "bs(x1, df=5)", "x2", "arm:bs(x1, df=5)"]
SIX_FACTORS = ["fa", "fb", "fc", "fd", "fe", "ff"]
FOLDER_LM = farr_command("farr lm", "lm", SCREENING_FORMULA, "{folder}")

# fmt: off
GROUPS: dict[str, dict[str, Job]] = {
    "lm": {
        "lm_factors": lm_job("three factors and two measurements", "screening", SCREENING,
            [*FARR_FILES, *peers.FAST_LM, peers.absorbing("BTH_G")], slow=peers.SLOW_LM),
        "lm_dense": lm_job("twenty measurements", "wide", model("y", *xs(20)),
            [*FARR_FILES, *peers.FAST_LM], slow=peers.SLOW_LM),
        "small": lm_job("200 fits, as in a simulation", "screening",
            model("SBP", "SEX", "DIS", "BMI", "FBS"),
            [peers.BASE_R], slow=[peers.STATSMODELS], rows=1000, calls=200),
        "lm_missing": lm_job("missing values in two measurements", "gappy", SCREENING,
            [*peers.FAST_LM, peers.absorbing("BTH_G")], slow=peers.SLOW_LM),
        "lm_sites": lm_job("text factors, one with 200 levels", "wide",
            model("y", "arm", *xs(5), "site"), [peers.GLUM, peers.absorbing("site")],
            slow=[peers.POLARS_DS, peers.RUSTYSTATS, peers.FIXEST, *peers.SLOW_LM]),
        "lm_crossed": lm_job("factor x factor", "screening",
            model("SBP", "SEX", "BTH_G", "BMI", "SEX:BTH_G"), peers.FAST_LM, slow=peers.SLOW_LM),
        # rustystats' splines differ from R's in the fifth digit.
        "lm_spline": lm_job("factor x spline", "wide", model("y", *SPLINE),
            [peers.GLUM, peers.RUSTYSTATS, peers.FIXEST], slow=peers.SLOW_LM, tolerance=1e-3),
        # polars-ds 0.13 cannot take weights on Polars 2.
        "lm_weights": lm_job("weights", "wide", model("y", "arm", *xs(10), weights="time"),
            [peers.GLUM, peers.RUSTYSTATS, peers.FIXEST, peers.absorbing("arm")],
            slow=peers.SLOW_LM),
        "command": Job("whole processes, from a CSV file to a printed table", "screening", [
            farr_command("farr lm", "lm", SCREENING_FORMULA, "{csv}"),
            Command("polars-ds script", "python", ["scripts/lm_polars_ds.py", "{csv}"]),
            Command("R script", "r", ["scripts/lm.R", "{csv}"])]),
    },
    "glm": {
        "logit_factors": glm_job("two factors and three measurements", "hypertension",
            model("htn", "SEX", "BTH_G", "SBP", "BMI", "FBS"),
            [*peers.FAST_GLM, peers.absorbing("BTH_G")], slow=peers.SLOW_GLM),
        "logit_dense": glm_job("twenty measurements", "wide", model("event", *xs(20)),
            peers.FAST_GLM, slow=peers.SLOW_GLM),
        "logit_sites": glm_job("text factors, one with 200 levels", "wide",
            model("event", "arm", *xs(5), "site"),
            [peers.GLUM, peers.absorbing("site")], slow=[peers.RUSTYSTATS]),
        "logit_sorted": glm_job("a file sorted by the outcome and a predictor", "ordered", TRIAL,
            peers.FASTEST_GLM),
        "logit_rare_outcome": glm_job("one event in 2,000", "rare_outcome", TRIAL,
            peers.FASTEST_GLM),
        "logit_rare_level": glm_job("a level with 20 rows", "rare_level", TRIAL, peers.FASTEST_GLM),
        "poisson": glm_job("counts", "wide", model("visits", "arm", *xs(10), family="poisson"),
            peers.FASTEST_GLM),
        "negative_binomial": against_r("overdispersed counts", "wide", scale=0.2,
            farr="farr.glm('visits ~ arm + x1 + x2', d, 'negative_binomial')",
            r="MASS::glm.nb(visits ~ arm + x1 + x2, d)"),
    },
    "outcomes": {
        "cox": cox_job("a factor and ten measurements, with times in days", "follow_up"),
        "cox_untied": cox_job("no tied times", "untied", slow=[peers.LIFELINES]),
        "cox_strata": cox_job("10,000 strata", "follow_up", "strata(clinic)",
            slow=[peers.LIFELINES]),
        "cox_concordance": cox_job("the fit and its concordance", "follow_up",
            slow=[peers.LIFELINES], method="concordance"),
        "cox_concordance_untied": cox_job("the same with no tied times", "untied",
            slow=[peers.LIFELINES], method="concordance"),
        "ordinal": categorical_job("ordinal", "four grades",
            [peers.R_ORDINAL, peers.RMS, peers.STATSMODELS]),
        "multinomial": categorical_job("multinomial", "four categories",
            [peers.SCIKIT_LEARN, peers.STATSMODELS, peers.NNET]),
        "kaplan_meier": survival_by_arm_job("kaplan_meier", "three curves and their medians",
            "follow_up"),
        "kaplan_meier_untied": survival_by_arm_job("kaplan_meier", "no tied times", "untied"),
        "logrank": survival_by_arm_job("logrank", "three arms", "follow_up"),
    },
    "shapes": {
        "lm_six_factors": lm_job("six factors at once", "registry",
            model("y", *SIX_FACTORS, *xs(2)), [peers.GLUM, peers.absorbing(*SIX_FACTORS)],
            slow=[peers.RUSTYSTATS, peers.FIXEST]),
        "logit_six_factors": glm_job("six factors at once", "registry",
            model("event", *SIX_FACTORS, *xs(2)), [peers.GLUM, peers.absorbing(*SIX_FACTORS)],
            slow=[peers.SCIKIT_LEARN, peers.RUSTYSTATS]),
        "lm_levels": lm_job("a factor of 2,000 levels", "registry",
            model("y", "arm", *xs(2), "practice"),
            [peers.absorbing("practice")], slow=[peers.GLUM]),
        "logit_levels": glm_job("a factor of 2,000 levels", "registry",
            model("event", "arm", *xs(2), "practice"),
            [peers.absorbing("practice")], slow=[peers.GLUM]),
        "lm_columns": lm_job("300 measurements", "panel", model("y", *xs(300)),
            [peers.GLUM, peers.POLARS_DS], slow=[peers.RUSTYSTATS, peers.FIXEST], scale=0.2),
        "logit_columns": glm_job("300 measurements", "panel", model("event", *xs(300)),
            [peers.GLUM, peers.SCIKIT_LEARN], slow=[peers.RUSTYSTATS, peers.FASTGLM], scale=0.2),
        "logit_weights": glm_job("weights", "registry", TRIAL | {"weights": "copies"},
            peers.FASTEST_GLM, slow=[peers.FIXEST]),
        "logit_spline": glm_job("factor x spline", "registry", model("event", *SPLINE),
            [peers.GLUM, peers.RUSTYSTATS], slow=[peers.FASTGLM, peers.FIXEST]),
    },
    "classical": {
        "t_test": classical_job("t_test", "SBP ~ SEX"),
        "oneway_test": classical_job("oneway_test", "SBP ~ DIS"),
        "chisq_test": classical_job("chisq_test", "DIS ~ BTH_G"),
        # Unrelated variables, since a p-value that underflows to 0 would agree with anything.
        "fisher_test": classical_job("fisher_test", "coin ~ SEX", "coins", figure="p_value"),
        "prop_test": classical_job("prop_test", "htn ~ SEX", "hypertension"),
        "pearson": correlation_job("pearson", "SBP ~ DBP", "screening"),
        "spearman": correlation_job("spearman", "SBP ~ DBP", "screening"),
        "spearman_continuous": correlation_job("spearman", "x1 ~ x2", "wide"),
        # R compares every pair of rows, which would take hours.
        "kendall": correlation_job("kendall", "SBP ~ DBP", "screening", [peers.SCIPY]),
        "wilcoxon_test": classical_job("wilcoxon_test", "SBP ~ SEX",
            peers=[peers.SCIPY], slow=[peers.BASE_R]),
        "kruskal_test": classical_job("kruskal_test", "SBP ~ DIS",
            peers=[peers.SCIPY], slow=[peers.BASE_R]),
        "describe": frame_job("describe", "four measurements", "screening",
            {"terms": ["SBP", "DBP", "FBS", "BMI"]},
            [peers.POLARS, peers.PANDAS, peers.BASE_R], tolerance=1e-8),
    },
    "analysis": {
        "hc3": analysis_job("robust", "a fit with HC3 errors, against sandwich::vcovHC alone",
            "screening", SMALL_MODEL | {"vcov": "HC3"}),
        "clustered": analysis_job("robust", "a fit with 200 clusters, against vcovCL alone",
            "wide", model("y", "arm", *xs(3), vcov="HC1", cluster="site")),
        "marginal": analysis_job("marginal", "a standardised risk difference, against model.matrix",
            "hypertension", RISK, tolerance=ITERATIVE_TOLERANCE),
        "check": analysis_job("check", "against resettest, bptest, cooks.distance and vif",
            "screening", SMALL_MODEL),
        "leave_one_out": analysis_job("leave_one_out", "against hatvalues",
            "screening", SMALL_MODEL, tolerance=1e-9),
        "validate_bootstrap": frame_job("validate", "200 draws for optimism, against rms::validate",
            "wide", model("event", "arm", *xs(5), family="binomial"), [peers.RMS], rows=5000,
            tolerance=1e-5),
        "bootstrap_lm": bootstrap_job("lm", "y", "lm({f}, d)"),
        "bootstrap_logit": bootstrap_job("glm", "event", "glm({f}, binomial, d)"),
        "bootstrap_cox": bootstrap_job("cox", "Surv(time, died)", "coxph({f}, d)"),
    },
    "publish": {
        "report": Job("a whole report as HTML", "hypertension", [FARR_FRAMES[0], BARE_FIT],
            "report", RISK),
        "plot_line": plot_job("fit", model("SBP", "BMI", "SEX")),
        "plot_box": plot_job("box", SMALL_MODEL),
        "plot_diagnostics": plot_job("diagnostics", SMALL_MODEL),
        "plot_curve": plot_job("dose_response", model("SBP", "ns(BMI, 3)")),
        "plot_logistic": plot_job("fit", model("htn", "BMI", "SEX", family="binomial")),
        "plot_roc": plot_job("roc", RISK),
    },
    "files": {
        "read": read_job("a clean CSV file", "screening"),
        "read_wide": read_job("a clean CSV file of long decimals and text", "wide"),
        "read_semicolons": read_job("semicolons and decimal commas", "screening", semicolons=True),
    },
    "large": {
        "large_factors": folder_job("three factors and two measurements", "screening", 100,
            FOLDER_LM,
            Command("DuckDB, grouping", "python", ["scripts/lm_duckdb_groups.py", "{folder}"]),
            farr_command("farr glm, logistic", "glm", LOGISTIC_FORMULA, "{folder}",
                in_ratio=False, checked=False)),
        "large_tenth": folder_job("the same on a tenth of the rows", "screening", 10, FOLDER_LM),
        "large_dense": folder_job("a factor and ten measurements", "wide", 20,
            farr_command("farr lm", "lm", " + ".join(["y ~ arm", *xs(10)]), "{folder}"),
            Command("DuckDB, sums", "python", ["scripts/lm_duckdb_sums.py", "{folder}"]),
            Command("Polars and NumPy", "python", ["scripts/lm_polars_batches.py", "{folder}"])),
    },
    "designs": DESIGN_JOBS,
    "functions": public_api.FUNCTION_JOBS,
    "commands": public_api.COMMAND_JOBS,
}
# fmt: on

JOBS = {name: job for group in GROUPS.values() for name, job in group.items()}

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
