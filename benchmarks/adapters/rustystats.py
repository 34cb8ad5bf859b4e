import re

import rustystats


def glm(task):
    frame = task.polars
    terms = dict(_variable(term, task) for term in task.terms if ":" not in term)
    interactions = [
        dict((_variable(part, task) for part in term.split(":")), include_main=False)
        for term in task.terms
        if ":" in term
    ]

    def work():
        rows = task.complete(frame)
        fit = rustystats.glm_dict(
            task.outcome,
            terms,
            rows,
            interactions or None,
            family=task.family,
            weights=task.weights,
        ).fit()
        return fit, fit.bse()

    return work, _read


lm = glm


def _variable(text: str, task) -> tuple[str, dict]:
    if spline := re.fullmatch(r"bs\((\w+), df=(\d+)\)", text):
        # Its df counts the column that the intercept replaces; R's does not.
        return spline[1], {"type": "bs", "df": int(spline[2]) + 1}
    return text, {"type": "categorical" if text in task.factors else "linear"}


def _read(result):
    def as_in_r(match: re.Match) -> str:
        return f"bs({match[1]}, df={int(match[3]) - 1}){int(match[2]) - 1}"

    fit, errors = result
    names = [re.sub(r"bs\((\w+), (\d+)/(\d+)\)", as_in_r, name) for name in fit.feature_names]
    return zip(names, fit.params, errors, strict=True)
