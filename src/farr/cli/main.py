"""The `farr` command."""

import gc
import io
import sys

import click

from farr.cli import analysis, classical, models, publishing


@click.group(
    commands=[
        *models.fit_commands,
        models.kaplan_meier,
        models.anova,
        models.predict,
        *analysis.commands,
        *classical.commands,
        *publishing.commands,
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "token_normalize_func": lambda name: name.replace("_", "-"),
    },
)
@click.version_option(package_name="farr", message="farr %(version)s")
def app() -> None:
    """Biostatistics from a data file to R's numbers.

    DATA is a file, or example:NAME. A FORMULA is R's, in quotes. Try:

    farr lm "SBP ~ factor(SEX) + BMI" example:screening
    """


def main() -> None:
    # One short run makes few reference cycles, and looking for them slows imports and exit.
    gc.disable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="farr")
    finally:
        gc.freeze()
