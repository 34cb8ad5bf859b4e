"""Fitting the model that an operation is then applied to."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import farr
from farr.core.errors import FarrError, quietly
from farr.core.messages import Option
from farr.operations import table


def _default_model(formula: str, data: Any, settings: dict[str, Any]) -> tuple[str, Any]:
    """With the data, whose columns are now read, so that the fit need not parse a file again.

    Ordinal and multinomial models are too much of a choice to be made unasked.
    """
    from farr.data.study_design import design_of, imputations_of
    from farr.data.vocabulary import Vocabulary
    from farr.formula.binding import load
    from farr.formula.parser import parse_formula
    from farr.models.choice import choose_model
    from farr.models.refit import FittedData

    parsed = parse_formula(formula)
    if parsed.left is None:
        return "lm", data
    per_row = {role: settings.get(role) for role in ("weights", "subset", "offset", "cluster")}
    _, table, _ = load(data, [parsed.left, parsed.right], per_row)
    read = FittedData(table, data, vocabulary=Vocabulary.of_source(data))
    model = choose_model(parsed.left.text, read, None, is_ordered=False).model
    # Those columns would hide each imputed set's own values, and pass for a design's own refit.
    fitted = data if imputations_of(data) or design_of(data) else read
    return {"logistic": "glm", "cox": "cox"}.get(model, "lm"), fitted


def fit_model(
    formula: str, data: Any, settings: dict[str, Any], names: Sequence[str] = (), prefix: str = ""
) -> "farr.Fit":
    """Fit the one model of `names`, or else the one that `family` or the outcome calls for.

    A message names a setting with the `prefix`.
    """
    from farr.models.registry import model_function

    models, settings = table.models(), dict(settings)
    family, without = settings.get("family"), settings.pop("without", None)
    if family and family.lower() in models:
        model = settings.pop("family").lower()
    elif len(names) == 1:
        model = names[0]
    elif family:
        model = "glm"
    else:
        model, data = _default_model(formula, data, settings)
    accepted = {parameter.name for parameter in models[model].parameters}
    if unused := [name for name in settings if name not in accepted]:
        remedy = (" is not for ", Option("family", family, example=True))
        remedy = remedy if family else (" needs ", Option("family"))
        raise FarrError(Option(prefix + unused[0]), *remedy, ".")
    fitter = partial(model_function(model), formula, data)
    if without:
        with quietly():
            settings["subset"] = farr.influence(fitter(**settings)).without(*without)
    fit: farr.Fit = fitter(**settings)
    return fit
