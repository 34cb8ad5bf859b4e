"""What a parameter holds, and the help of the parameters that several functions share."""

import ast
from enum import Enum, auto
from typing import Any, NamedTuple


class Kind(Enum):
    TEXT = auto()
    CHOICE = auto()
    FLAG = auto()
    INTEGER = auto()
    INTEGER_OR_CHOICE = auto()
    INTEGERS = auto()
    NUMBER = auto()
    NUMBERS = auto()
    NUMBER_OR_NUMBERS = auto()
    COLUMN = auto()  # or an expression that gives one
    COLUMNS = auto()
    DATA = auto()  # the name of a second file
    CONDITION = auto()  # an expression that is true or false in each row
    LEVEL = auto()
    LEVELS = auto()
    TERMS = auto()  # names of a model's terms or coefficients
    VALUES = auto()  # values of the predictor that `variable` names
    PATTERN = auto()  # a value for each of some predictors


class Parameter(NamedTuple):
    """`default` is None if the function chooses, or if the default is not a plain value."""

    name: str
    kind: Kind
    help: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()
    required: bool = False


DEFAULT_LEVEL = 0.95
# These have no typed form, or are said of the data rather than of one operation.
OMITTED = {"client", "statistic", "labels", "units", "per", "models", "sensitivity"}

# The kind of a parameter whose annotation is too wide to tell.
_KINDS = {
    name: kind
    for kind, names in {
        Kind.COLUMN: "weights offset cluster strata variable id",
        Kind.COLUMNS: "columns",
        Kind.DATA: "new",
        Kind.CONDITION: "subset",
        Kind.LEVEL: "event reference control positive",
        Kind.LEVELS: "order",
        Kind.TERMS: "hypothesis",
        Kind.VALUES: "values",
        Kind.PATTERN: "at first second",
        Kind.NUMBER_OR_NUMBERS: "p score standard",
    }.items()
    for name in names.split()
}
_COLUMN_IF_TEXT = {"age", "arm", "by", "exposure", "matched", "population", "psu", "time", "visit"}
_KINDS_BY_TYPE = {
    frozenset(types): kind
    for types, kind in [
        (["bool"], Kind.FLAG),
        (["int"], Kind.INTEGER),
        (["float"], Kind.NUMBER),
        (["float", "Fit", "Estimates"], Kind.NUMBER),
        (["Sequence[float]"], Kind.NUMBERS),
        (["float", "Sequence[float]"], Kind.NUMBER_OR_NUMBERS),
        (["Sequence[str]"], Kind.COLUMNS),
        (["str", "Sequence[str]"], Kind.COLUMNS),
    ]
}
# The tests take R's spelling as well as the usual one.
R_SPELLINGS = ("two.sided",)
_CHOICES = {"alternative": ("two-sided", *R_SPELLINGS, "less", "greater")}

HELP = {
    "alternative": "The alternative hypothesis.",
    "at": "Values of other predictors: age=60,sex=female.",
    "by": "Subgroups.",
    "cluster": "Allow for rows that share this, such as a patient.",
    "columns": "Default: all.",
    "correct": "The continuity correction, as in R.",
    "correction": "A number to add to every cell, such as 0.5.",
    "df": "The method for a mixed model's degrees of freedom.",
    "draws": "The number of random draws.",
    "censored": "With competing causes, the value for none. Put commas between several.",
    "event": "Which value of the outcome is the event.",
    "exact": "An exact p-value. Default: where R gives one.",
    "firth": "Firth's penalty, for separation or few events.",
    "level": "The confidence level.",
    "link": "The link function, such as logit, probit or log.",
    "mean": "In place of data: each group's mean.",
    "method": "The method of estimation.",
    "mu": "The value under the null hypothesis.",
    "n": "In place of data: each group's n.",
    "offset": "A column or expression whose coefficient is 1.",
    "order": "Categories, lowest first.",
    "p": "The proportions under the null: 0.25 or 1/4.",
    "paired": 'Subtract the second measurement from the first, as in "~ after + before".',
    "reference": "The category that the others are compared with.",
    "reml": "Fit a mixed model by REML, or else by maximum likelihood.",
    "score": "Each group's score. Default: 1,2,3,...",
    "sd": "In place of data: each group's sd.",
    "seed": "The seed of the random draws.",
    "subset": 'Use only the rows where it holds: "age >= 65".',
    "title": "The title.",
    "values": "The values of VARIABLE to compare.",
    "var_equal": "Pool the variances.",
    "vcov": "Robust errors: HC0, or for lm and glm up to HC3.",
    "weights": "A column of weights, or an expression.",
}
HELP_OF_TESTS = HELP | {
    "reference": "The exposure to compare with.",
    "weights": "A column of counts, for grouped data.",
}

TIMES = Parameter("times", Kind.NUMBERS, "Also give the estimates at these times.")
WITHOUT = Parameter("without", Kind.INTEGERS, "Leave out these rows, counted from 1.")
_PAIRS = ("tukey", "holm", "bonferroni", "none")
# Options that stand for a method of the result, by the name of its class.
METHODS = {
    "Fit": (Parameter("level", Kind.NUMBER, HELP["level"], DEFAULT_LEVEL),),
    "CumulativeIncidence": (TIMES,),
    "MeanCumulativeCount": (TIMES,),
    "KaplanMeier": (TIMES, Parameter("restricted_mean", Kind.NUMBER, "Mean survival up to this.")),
    "Means": (
        Parameter("pairs", Kind.CHOICE, "Compare the groups, with this adjustment.", None, _PAIRS),
    ),
}


def parameter(name: str, types: list[ast.expr], default: ast.expr | None, help: str) -> Parameter:
    """From the members of its annotation and its default, which is None if it is required."""
    choices, others = list(_CHOICES.get(name, ())), set()
    for member in types:
        match member:
            case ast.Subscript(value=ast.Name(id="Literal"), slice=values):
                choices += [str(n.value) for n in ast.walk(values) if isinstance(n, ast.Constant)]
            case _:
                others.add(ast.unparse(member))
    typed = _KINDS_BY_TYPE.get(frozenset(others))
    if choices:
        kind = Kind.INTEGER_OR_CHOICE if typed is Kind.INTEGER else Kind.CHOICE
    elif typed in (Kind.FLAG, Kind.INTEGER, Kind.NUMBER) or (typed and name == "at"):
        kind = typed
    else:
        kind = _KINDS.get(name) or typed or (Kind.COLUMN if name in _COLUMN_IF_TEXT else Kind.TEXT)
    value = ast.literal_eval(default) if isinstance(default, ast.Constant | ast.UnaryOp) else None
    if name == "level" and value is None:
        value = DEFAULT_LEVEL
    return Parameter(name, kind, help, value, tuple(dict.fromkeys(choices)), default is None)
