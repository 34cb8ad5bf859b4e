"""What the operations that judge predictions need besides a fit: new data, or given risks."""

from pathlib import Path
from typing import Any

from farr.core.errors import FarrError
from farr.core.messages import Option
from farr.operations.parameters import Kind, Parameter
from farr.operations.table import Operation

NEW = "new"  # the parameter that names a second file
AS_GIVEN = Parameter(
    "as_given",
    Kind.FLAG,
    'Fit no model: the formula\'s right side is the predictions, as in "died ~ risk".',
    False,
)


def as_given_option(entry: Operation) -> list[Parameter]:
    """Python needs none, as it gives a formula in place of the fit."""
    return [AS_GIVEN] if entry.returns in ("Validation", "DecisionCurve") else []


def for_given_predictions(
    entry: Operation, options: dict[str, Any], settings: dict[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """With no model, the function itself takes those of its `settings` that describe the rows."""
    unused = [NEW] if NEW in options else []
    if unused := unused + [prefix + name for name in settings if name not in entry.without]:
        raise FarrError(
            Option(unused[0]), " is for a model, but with ", Option("as_given"), " none is fitted."
        )
    return options | settings


def new_read_options(location: str | Path, first: Any) -> dict[str, Any]:
    """The `first` file's codes for missing values and, if of its kind, its spelling."""
    from farr.data.origin import origin_of

    origin = origin_of(first)
    alike = origin.path and origin.path.suffix.lower() == Path(location).suffix.lower()
    names = ("na", "encoding", "decimal", "dates") if alike else ("na",)
    return {name: getattr(origin.read_options, name) for name in names}
