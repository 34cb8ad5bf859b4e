"""Jobs on awkward designs: many factors, many levels, many columns, weights and splines."""

from contenders import (
    FARR_FRAMES,
    FASTEST_GLM,
    FASTGLM,
    FIXEST,
    GLUM,
    POLARS_DS,
    RUSTYSTATS,
    SCIKIT_LEARN,
    absorbing,
    glm_job,
    model,
    xs,
)
from harness.records import Job

SIX = [f"f{letter}" for letter in "abcdef"]

SHAPES = {
    "lm_six_factors": Job(
        "six factors at once",
        "registry",
        method="lm",
        spec=model("y", *SIX, *xs(2)),
        contenders=[*FARR_FRAMES, GLUM, absorbing(*SIX)],
        slow=[RUSTYSTATS, FIXEST],
    ),
    "logit_six_factors": glm_job(
        "six factors at once",
        "registry",
        model("event", *SIX, *xs(2)),
        peers=[GLUM, absorbing(*SIX)],
        slow=[SCIKIT_LEARN, RUSTYSTATS],
    ),
    "lm_levels": Job(
        "a factor of 2,000 levels",
        "registry",
        method="lm",
        spec=model("y", "arm", *xs(2), "practice"),
        contenders=[*FARR_FRAMES, absorbing("practice")],
        slow=[GLUM],
    ),
    "logit_levels": glm_job(
        "a factor of 2,000 levels",
        "registry",
        model("event", "arm", *xs(2), "practice"),
        peers=[absorbing("practice")],
        slow=[GLUM],
    ),
    "lm_columns": Job(
        "300 measurements",
        "panel",
        method="lm",
        spec=model("y", *xs(300)),
        contenders=[*FARR_FRAMES, GLUM, POLARS_DS],
        slow=[RUSTYSTATS, FIXEST],
        rows_divisor=5,
    ),
    "logit_columns": glm_job(
        "300 measurements",
        "panel",
        model("event", *xs(300)),
        peers=[GLUM, SCIKIT_LEARN],
        slow=[RUSTYSTATS, FASTGLM],
        rows_divisor=5,
    ),
    "logit_weights": glm_job(
        "weights",
        "registry",
        model("event", "arm", *xs(10), weights="copies"),
        peers=FASTEST_GLM,
        slow=[FIXEST],
    ),
    "logit_spline": glm_job(
        "factor x spline",
        "registry",
        model("event", "arm", "bs(x1, df=5)", "x2", "arm:bs(x1, df=5)"),
        peers=[GLUM, RUSTYSTATS],
        slow=[FASTGLM, FIXEST],
    ),
}
