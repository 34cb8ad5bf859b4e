"""Options that mean the same in every command."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from click import Choice, option
from click import Path as PathType

from farr.errors import FarrError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


selection = together(
    option("--subset", metavar="CONDITION", help='Use only the rows where it holds: "age >= 65".'),
    option("--sample", type=int, metavar="N", help="First draw N rows, as R's sample() does."),
    option("--seed", type=int, help="The seed of --sample, as in R's set.seed()."),
)
rows = together(
    option("--weights", metavar="COLUMN", help="A column of weights, or an expression."),
    option("--offset", metavar="COLUMN", help="A column or expression whose coefficient is 1."),
    selection,
)
level = option("--level", default=0.95, help="The confidence level.")


def output(*more_formats: str) -> Decorator:
    formats = Choice(["text", *more_formats, "csv", "json"], case_sensitive=False)
    return together(
        option("--format", type=formats, help="By default text, or the output file's kind."),
        option("--output", "-o", type=PathType(path_type=Path), help="Write to this file."),
    )


def family(default: str | None) -> Decorator:
    """The names are checked by the library, which this module must not load."""
    names = "binomial, quasibinomial, poisson, quasipoisson, negative_binomial, gamma or gaussian."
    return together(
        option("--family", default=default, help=names + " Default: lm." * (default is None)),
        option("--link", help="logit, probit, cloglog, log, identity or inverse. Default: R's."),
        option("--event", metavar="LEVEL", help="Which value of a binary outcome is the event."),
        option("--firth", is_flag=True, help="Firth's penalty, for separation or few events."),
    )


def data_of(path: str, sample: int | None, seed: int | None) -> Any:
    """The data that a command works on."""
    if (sample is None) != (seed is None):
        raise FarrError("--sample and --seed go together, so that the draw can be repeated.")
    if sample is None or seed is None:
        return path
    from farr.data.sampling import sampled

    return sampled(path, sample, seed)
