"""Command-line options that the benchmarks share."""

import argparse
import math
import os
import shutil


def positive(text: str) -> int:
    number = float(text)
    if number < 1 or not number.is_integer():
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(number)


def seconds(text: str) -> float:
    if not 0 < (number := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number of seconds")
    return number


def program(text: str) -> str:
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"there is no program {text}")
    return found


def add_runtimes(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--peers-python",
        type=program,
        default=os.environ.get("FARR_PEERS_PYTHON") or None,
        help="a Python with the packages of peers.txt (default: $FARR_PEERS_PYTHON, or make one)",
    )
    add(
        "--rscript",
        type=program,
        default=os.environ.get("FARR_RSCRIPT") or None,
        help="an Rscript, best with fixest and data.table (default: $FARR_RSCRIPT, or from PATH)",
    )
