"""Arguments and options that mean the same in every command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    text = "text"
    stata = "stata"
    csv = "csv"
    json = "json"


class Interval(StrEnum):
    confidence = "confidence"
    prediction = "prediction"


Formula = Annotated[str, Argument(help='As in R, in quotes: "SBP ~ factor(SEX) + BMI".')]
DataFile = Annotated[str, Argument(help="A data file, or example:NAME.")]
Weights = Annotated[str | None, Option(help="A column of weights, or an expression.")]
Subset = Annotated[str | None, Option(help='Use only the rows where this holds: "age >= 65".')]
Offset = Annotated[str | None, Option(help="A column or expression whose coefficient is 1.")]
Level = Annotated[float, Option(help="The confidence level.")]
FormatOption = Annotated[
    Format | None,
    Option("--format", case_sensitive=False, help="Default: text, or the output file's kind."),
]
Output = Annotated[Path | None, Option("--output", "-o", help="Write to this file.")]
