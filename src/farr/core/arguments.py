"""A call with a wrong keyword, or without a required argument, says what was meant.

The arguments are looked at only after Python has refused them, so a right call pays for no check.
"""

import re
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar, cast

from farr.core.errors import FarrError, listing, nearest
from farr.core.messages import Function, Message, Option

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

# Farr's names, each with those that R, statsmodels, SciPy, lifelines or pandas give it.
_ELSEWHERE = {
    "level": "conf_level confidence confidence_level alpha",
    "conf_int": "ci",
    "var_equal": "equal_var usevar",
    "correct": "correction continuity use_continuity",
    "mu": "popmean value",
    "p": "value prop",
    "x": "count a",
    "n": "nobs size",
    "sd": "scale sigma std",
    "mean": "loc mu",
    "reference": "ref baseline",
    "data": "df frame dataset file path filepath_or_buffer",
    "new": "newdata new_data exog data",
    "formula": "fixed model",
    "weights": "weight freq_weights var_weights sample_weight weights_col w",
    "vcov": "cov_type robust se_type",
    "cluster": "groups id clusters cluster_col",
    "psu": "ids id cluster",
    "population": "fpc",
    "correlation": "corstr cov_struct",
    "quadrature": "n_agq",
    "ties": "method",
    "by": "group groups groupby strata",
    "adjust": "covariates confounders",
    "exponentiate": "exp eform",
    "scale": "type",
    "kind": "type",
    "type": "typ",
    "simulate": "simulate_p_value",
    "draws": "b r n_boot n_resamples",
    "folds": "k cv n_splits",
    "iterations": "maxit max_iter",
    "seed": "random_state rng",
    "alpha": "sig_level",
    "difference": "delta",
    "na": "na_strings na_values null_values",
    "sep": "delimiter delim separator",
    "decimal": "dec",
    "sheet": "sheet_name",
    "skip": "skiprows skip_rows header",
    "encoding": "file_encoding",
    "dates": "dayfirst",
}
_FOR_MISSING_VALUES = {"na_rm", "na_action", "nan_policy", "missing", "dropna", "skipna"}
_FOR_FILES = {"sheet", "skip", "na", "encoding", "sep", "decimal", "dates", "real"}


class ArgumentError(FarrError, TypeError):
    """Arguments that do not fit the function. It is a TypeError too, as Python's own would be."""


def checked(function: F) -> F:
    """The same function, with its signature and help, whose refusals are `ArgumentError`s."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except TypeError:
            if (error := _misfit(function, len(arguments), keywords)) is None:
                raise
        raise error

    return cast(F, call)


def with_checked_methods(cls: T) -> T:
    for name, member in list(vars(cls).items()):
        if isinstance(member, FunctionType) and not name.startswith("_"):
            setattr(cls, name, checked(member))
    return cls


def require_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """For a function that takes `**options`, and hands them on."""
    if error := _unknown_keyword(function, given, known):
        raise error


def _misfit(
    function: Callable[..., Any], positional: int, keywords: Collection[str]
) -> ArgumentError | None:
    """None if the arguments fit, so that the TypeError has another cause."""
    from inspect import signature

    name, parameters = function.__name__, list(signature(function).parameters.values())
    if name == "__init__":
        name = function.__qualname__.removesuffix(".__init__")
    if parameters and parameters[0].name == "self":
        parameters, positional = parameters[1:], positional - 1
    kinds = {p.kind.name for p in parameters}
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    in_order = [p.name for p in named if p.kind is not p.KEYWORD_ONLY]
    known = [p.name for p in named if p.kind is not p.POSITIONAL_ONLY]
    if "VAR_KEYWORD" not in kinds and (error := _unknown_keyword(name, keywords, known)):
        return error
    if positional > len(in_order) and "VAR_POSITIONAL" not in kinds:
        takes = f"only {listing(in_order, limit=40)}" if in_order else "nothing"
        others = [Option(other) for other in known if other not in in_order]
        return ArgumentError(
            Function(name),
            f" takes {takes} by position.",
            Message(" Name the others: ", Message.joining(", ", others), ".") if others else "",
        )
    filled, by_name = in_order[:positional], [key for key in keywords if key in known]
    if twice := [key for key in by_name if key in filled]:
        return ArgumentError(
            Function(name),
            f" was given {twice[0]} twice: by position and by name. The order is "
            f"{listing(in_order, limit=40)}.",
        )
    required = [p.name for p in named if p.default is p.empty]
    if absent := [key for key in required if key not in (*filled, *by_name)]:
        return ArgumentError(
            Function(name), f" needs {listing(absent)}. Write {name}({', '.join(required)})."
        )
    return None


def _unknown_keyword(
    function: str, given: Iterable[str], known: Collection[str]
) -> ArgumentError | None:
    wrong = next((key for key in given if key not in known), None)
    if wrong is None:
        return None
    return ArgumentError(Function(function), f" has no option {wrong}. ", _advice(wrong, known))


def _advice(wrong: str, known: Collection[str]) -> str:
    word = re.sub(r"(?<=[a-z])(?=[A-Z])|\.", "_", wrong).lower()  # conf.level, fileEncoding
    if word in _FOR_MISSING_VALUES and "use" not in known:
        return "Leave it out: rows with missing values are left out, and counted."
    if word == "conf_int" and "level" in known and word not in known:
        return "Leave it out: the intervals are always given."
    renamed = [name for name in known if word in _ELSEWHERE.get(name, "").split()]
    if word in _FOR_FILES and word not in known and "data" in known:
        return Message("Give it to ", Function("scan"), ", and use that as the data.")
    if word == "family" and "vcov" in known and word not in known:
        return Message("For a family, use ", Function("glm"), ".")
    begun = [name for name in known if name.startswith(word)]  # R takes a name's first letters
    if close := ([word] if word in known else []) or renamed[:1] or begun or nearest(word, known):
        if (word, close) == ("alpha", ["level"]):
            return Message("For an alpha of 0.05, write ", Option("level", 0.95, example=True), ".")
        return Message("Did you mean ", Message.joining(" or ", map(Option, close)), "?")
    return f"Its options are {listing(known, limit=40)}." if known else "It takes none."
