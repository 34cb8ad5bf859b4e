"""Saving prepared data, or a fit's data with its fitted values and residuals."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from farr.core.errors import FarrError
from farr.data.columns import Factor, Floats
from farr.data.files.opening import located
from farr.data.reading import open_source
from farr.data.saving import check_destination, drafted, inputs_of, write_tables
from farr.data.sources import Data, Source, find_column, load_named, require_column
from farr.data.study_design import ANY_STEP, imputations_of
from farr.data.table import Loaded, Streamed, as_series
from farr.data.vocabulary import Vocabulary
from farr.designs.imputation.impute import ImputedSource, settled
from farr.designs.imputation.imputed import ROW_COLUMNS
from farr.designs.imputation.sets import completed, with_inner
from farr.formula.syntax import quoted
from farr.models.fit import Fit

_TABLES, _STATISTICAL = (".csv", ".parquet"), (".dta", ".sav")
_SET_COLUMNS = {".dta": "_mj", ".sav": "Imputation_"}  # where a name cannot start with a dot


def write(
    data: Data | Fit,
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    fitted: bool = False,
    residuals: bool = False,
) -> Path:
    """Save data as a .csv, .parquet, .dta (Stata) or .sav (SPSS) file.

    Of a fit, it saves every row that was given. `fitted` and `residuals` add those columns, which
    are missing where a row was not used. The file is written whole or not at all, and never over an
    input. Stata and SPSS files keep labels. CSV and Parquet need not fit in memory.
    Imputed sets are stacked, after the data as it was, in the long form that `imputed` reads.

    >>> import tempfile
    >>> fit = farr.lm("BP ~ Age", "example:bp_age")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     farr.read(farr.write(fit, f"{folder}/bp.dta", columns=["BP"], residuals=True)).columns
    ['BP', 'residual']

    :section: Write up
    :command: farr write raw.csv --derive "obese = bmi >= 30" -o clean.dta
    :formula: The model whose fitted values or residuals are to be added.
    :param fitted: Add each row's fitted value.
    :param residuals: Add each row's residual.
    """
    if not isinstance(path, str | os.PathLike):
        raise FarrError('Give the data and then the file, as in write(data, "clean.csv").')
    destination = located(path)
    if (suffix := destination.suffix.lower()) not in (*_TABLES, *_STATISTICAL):
        raise FarrError(
            f"Data is saved as .csv, .parquet, .dta or .sav, not as {destination.name}. "
            "Excel opens a .csv file."
        )
    source = data.data.source if isinstance(data, Fit) else open_source(data, honours=ANY_STEP)
    check_destination(destination, inputs_of(source))
    names = _chosen(source, columns)
    loaded = load_named(source, names)
    if fitted or residuals:
        if not isinstance(data, Fit):
            raise FarrError("Fitted values and residuals need a fitted model, not just data.")
        if imputations_of(source):
            raise FarrError("A pooled fit has no one set of fitted values or residuals to write.")
        loaded |= _of_fit(data, loaded, fitted, residuals)
    if imputations_of(source):
        source = settled(source, " + ".join(["~ 1", *map(quoted, names if columns else ())]))
        pieces = _long_form(source, names, _SET_COLUMNS.get(suffix, ".imp"))
    else:
        pieces = _frames(loaded)
    if suffix in _TABLES:
        write_tables(destination, pieces, suffix[1:])
    else:
        words = data.vocabulary if isinstance(data, Fit) else Vocabulary.of_source(source)
        _write_labelled(destination, pieces, loaded, words)
    return destination


def _chosen(source: Source, columns: Sequence[str] | None) -> list[str]:
    given = [columns] if isinstance(columns, str) else columns or source.names
    names = (require_column("columns", str(name), source.names) for name in given)
    return list(dict.fromkeys(names))


def _of_fit(
    fit: Fit, loaded: Mapping[str, Loaded], fitted: bool, residuals: bool
) -> dict[str, Floats]:
    """A model of categories has a column for each."""
    if any(len(column) != fit.table.height for column in loaded.values()):
        raise FarrError("The data has changed since the model was fitted. Fit it again.")
    found = {"fitted": fit.fitted()} if fitted else {}
    found |= {"residual": fit.residuals()} if residuals else {}
    added: dict[str, Floats] = {}
    for kind, values in found.items():
        names = [f"{kind}_{level}" for level in fit.info.categories] if values.ndim > 1 else [kind]
        aligned = np.full((len(names), fit.table.height), np.nan)
        aligned[:, fit.row_index] = values.T
        added |= dict(zip(names, aligned, strict=True))
    if taken := [name for name in added if find_column(name, list(loaded))]:
        raise FarrError(f"The data already has a column {taken[0]}. List the columns to write.")
    return added


def _frames(columns: Mapping[str, Loaded]) -> Iterator[pl.DataFrame]:
    """The rows a piece at a time, with nan as missing."""
    pieces: Any
    if any(isinstance(column, Streamed) for column in columns.values()):
        from farr.data.streams.table import frames

        pieces = frames(columns)
    else:
        pieces = [pl.DataFrame({name: as_series(name, c) for name, c in columns.items()})]
    return (piece.fill_nan(None) for piece in pieces)


def _long_form(source: Source, names: Sequence[str], numbering: str) -> Iterator[pl.DataFrame]:
    """One set at a time. Set 0 is the data before imputing, if that is known."""
    keys, height = (numbering, ROW_COLUMNS[numbering]), None
    if taken := [name for name in keys if name in names]:
        raise FarrError(f"The data already has a column {taken[0]}. List the columns to write.")
    imputations = imputations_of(source)
    before, shifted = list[Source](), list[str]()
    if isinstance(imputations, ImputedSource):
        before = with_inner(source, imputations, imputations.source)[-1:]
        shifted = list(imputations.step.shift or ())
    for number, data in enumerate(chain(before, completed(source)), 1 - len(before)):
        frame = pl.concat(_frames(load_named(data, names)))
        if height not in (None, height := len(frame)):
            raise FarrError(
                "The imputed sets have different rows. Choose rows by columns that are complete."
            )
        yield frame.select(
            pl.lit(number).alias(keys[0]), pl.int_range(1, height + 1).alias(keys[1]), pl.all()
        ).cast({name: pl.Float64 for name in shifted if name in names})


def _write_labelled(
    path: Path, pieces: Iterator[pl.DataFrame], columns: Mapping[str, Loaded], words: Vocabulary
) -> None:
    from farr.data.files.statistical_writer import check_names, write_statistical

    suffix = path.suffix.lower()
    check_names(list(columns), suffix)
    frame = pl.concat(pieces, how="vertical_relaxed")
    codes = {name: c.value_labels for name, c in columns.items() if isinstance(c, Factor)}
    headings = {name: words.heading(name) for name in {*words.names, *words.units}}
    with drafted(path) as file:
        write_statistical(Path(file.name), suffix, frame, codes, headings, words.levels)
