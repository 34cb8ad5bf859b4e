"""The options that choose and fit a model, in every command that fits one."""

from collections.abc import Collection, Sequence
from typing import Any

import click

import farr
from farr.cli import options
from farr.cli.parameters import as_click, flag
from farr.cli.printing import rows_details
from farr.core.errors import listing
from farr.operations import table
from farr.operations.fitting import fit_model

# Marks a model's options among the values of a command, whose own may have the same names.
PREFIX = "model_"


def model_options(names: Sequence[str], taken: Collection[str] = ()) -> list[click.Parameter]:
    """For the models of these `names`, or all. The command's own parameters are `taken`."""
    names = names or list(table.models())
    parameters = table.model_parameters(names)
    result = []
    for parameter in parameters:
        flags = [flag(PREFIX + parameter.name if parameter.name in taken else parameter.name)]
        if parameter.name == "reference":  # which elsewhere is the exposure's
            flags = ["--base"] if names[1:] else ["--base", *flags]
        if parameter.name == "family" and names[1:]:
            others = listing((name for name in names if name != "glm"), last="or")
            cox = "cox for Surv(), " if "cox" in names else ""
            help = (
                f"{parameter.help.removesuffix('.')}; or {others}. "
                f"Default: binomial for a two-valued outcome, {cox}or else lm."
            )
            parameter = parameter._replace(help=help, default=None)
        result.append(as_click(parameter, *flags, key=PREFIX + parameter.name))
    return [*result, options.without]


def take_model_options(values: dict[str, Any]) -> dict[str, Any]:
    keys = [key for key in values if key.startswith(PREFIX)]
    return {key.removeprefix(PREFIX): values.pop(key) for key in keys}


def fitted(
    formula: str, data: Any, settings: dict[str, Any], names: Sequence[str] = ()
) -> "farr.Fit":
    """As `fit_model`, with the rows of --without left out."""
    return fit_model(formula, data, settings | {"without": options.kept("without")}, names, PREFIX)


def fit_details(fit: "farr.Fit") -> dict[str, Any]:
    return {
        "model": fit.title,
        "formula": fit.formula,
        "kind": fit.info.kind,
        "measure": fit.measure,
        "event": fit.event,
        "robust": fit.robust,
        "rows": rows_details(fit.rows),
        "references": fit.references,
        "notes": fit.notes,
        **_group_details(fit),
    }


def _group_details(fit: "farr.Fit") -> dict[str, Any]:
    """How many groups a model has and, for a mixed one, the covariances of their effects."""
    from farr.models.base.mixed_model import MixedModel

    sizes = {groups.name: len(groups) for groups in fit.model.grouping}
    details: dict[str, Any] = {"groups": sizes} if sizes else {}
    if isinstance(fit.model, MixedModel):
        details["covariances"] = [
            {"group": group, "terms": list(terms), "matrix": matrix.tolist()}
            for group, terms, matrix, _ in fit.model.covariances
        ]
    return details
