"""From a table's columns to the donors of every missing cell, in each imputed set."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from farr.core.errors import FarrError, Note, count, listing
from farr.core.messages import Function, Message, Option
from farr.core.threads import in_order
from farr.data.columns import Array, Column, Factor, Floats, is_missing
from farr.designs.imputation.chained_equations import Target, chain, is_sparse
from farr.stats.codes import are_codes

LEAST_SETS, MOST_SETS = 20, 100  # by default, one for each percent of incomplete rows
LEAST_OBSERVED = 5
REPEATS = 1e-9  # the variance that is left of a combination of columns which repeat each other
LEAST_UNOBSERVED = 20  # rows of a group, for it to matter that a column is missing in them all


class ImputationMethod(StrEnum):
    MATCHING = "predictive mean matching"
    LOGISTIC = "logistic regression"
    ORDINAL = "ordinal logistic regression"
    MULTINOMIAL = "multinomial logistic regression"


class Imputed(NamedTuple):
    """One column's imputations."""

    missing: Array  # rows
    donors: Array  # sets by missing rows
    method: ImputationMethod
    # The mean and SD of the imputed values, or of a category's codes, by set and round.
    trace: Floats
    notes: Sequence[Note]


class Drawn(NamedTuple):
    columns: Mapping[str, Imputed]
    sets: int


def _numbers(column: Column) -> Floats:
    if isinstance(column, Factor):
        return np.where(is_missing(column), np.nan, column.codes)
    return np.asarray(column, np.float64)


def has_categories(column: Column) -> bool:
    """Small whole numbers may be codes, and a model of categories suits them whether or not."""
    if isinstance(column, Factor):
        return True
    known = column[~np.isnan(column)]
    return are_codes(np.unique(known[:1000])) and are_codes(np.unique(known))


def method_for(column: Column) -> ImputationMethod:
    if not has_categories(column):
        return ImputationMethod.MATCHING
    if len(np.unique(_numbers(column)[~is_missing(column)])) <= 2:
        return ImputationMethod.LOGISTIC
    is_ordered = isinstance(column, Factor) and column.origin and column.origin.ordered
    return ImputationMethod.ORDINAL if is_ordered else ImputationMethod.MULTINOMIAL


def default_sets(columns: Collection[Column]) -> int:
    incomplete = np.logical_or.reduce([is_missing(column) for column in columns])
    return int(np.clip(np.ceil(100 * incomplete.sum() / len(incomplete)), LEAST_SETS, MOST_SETS))


def _standardised(
    columns: Mapping[str, Floats], methods: Mapping[str, ImputationMethod], where: str
) -> tuple[Floats, list[str], dict[str, Target]]:
    """The transposed design matrix, the variable of each of its rows, and the targets.

    Targets run from least to most missing. Indicators of categories are only centred, so that a
    prior means the same for a rare one.
    """
    design, variables, targets = [np.ones(len(next(iter(columns.values()))))], [""], {}
    for name, values in columns.items():
        gaps = np.isnan(values)
        observed, codes = np.flatnonzero(~gaps), None
        if gaps.any() and len(observed) < LEAST_OBSERVED:
            raise FarrError(
                f"{name} has {count(len(observed), 'value')}{where}, too few to impute the rest "
                "from. Leave it out of ",
                Option("columns"),
                ".",
            )
        own = values[None]
        if methods[name] is not ImputationMethod.MATCHING:
            levels, codes = np.unique(values[observed], return_inverse=True)
            own, codes = (values == levels[1:, None], codes) if levels[1:].size else (own, None)
        known = own[:, observed]
        sds = known.std(axis=1, keepdims=True) if codes is None and np.ptp(known) else 1.0
        design += list((own - known.mean(axis=1, keepdims=True)) / sds)
        variables += [name] * len(own)
        if gaps.any():
            place = slice(len(design) - len(own), len(design))
            targets[name] = Target(
                place,
                observed,
                np.flatnonzero(gaps),
                codes,
                methods[name] is ImputationMethod.ORDINAL,
            )
    return (
        np.array(design),
        variables,
        dict(sorted(targets.items(), key=lambda t: len(t[1].missing))),
    )


def _repeating(
    matrix: Floats, variables: Sequence[str], targets: Mapping[str, Target]
) -> list[str]:
    """Incomplete columns that, in the complete rows, are exact combinations of each other."""
    complete = np.delete(matrix, np.concatenate([t.missing for t in targets.values()]), axis=1)
    if complete.shape[1] < 2 * len(matrix):
        return []
    if len(varies := np.flatnonzero(np.ptp(complete, axis=1) > 0)) < 2:
        return []
    values, vectors = np.linalg.eigh(np.corrcoef(complete[varies]))
    involved = np.abs(vectors[:, values < REPEATS]).max(axis=1, initial=0) > 1e-4
    names = list(dict.fromkeys(variables[i] for i in varies[involved]))
    return names if sum(name in targets for name in names) > 1 else []


def _cautions(
    matrix: Floats, variables: Sequence[str], targets: Mapping[str, Target], where: str
) -> Iterator[tuple[str, Note]]:
    repeating = _repeating(matrix, variables, targets)
    for name, target in targets.items():
        if name in repeating:
            text = (
                f"{listing(repeating)} are exact combinations of each other, so their imputations "
                "hardly move. Compute one from the others with "
            )
            yield name, Note(Message(text, Function("derive"), ", before imputing."))
        if is_sparse(len(target.observed), len(matrix) - variables.count(name)):
            text = (
                f"{name} has only {len(target.observed)} values{where} to be imputed from "
                f"{len(matrix) - 1 - variables.count(name)} predictors, which weakens its "
                "associations. Name fewer in "
            )
            yield name, Note(Message(text, Option("columns"), "."))


def _unobserved_groups(
    name: str, numbers: Mapping[str, Floats], methods: Mapping[str, ImputationMethod]
) -> Iterator[Note]:
    """As when a question is put only to smokers, or a test is made only at the last visit."""
    gaps, found = np.isnan(numbers[name]), []
    for other, values in numbers.items():
        if other != name and methods[other] is not ImputationMethod.MATCHING:
            levels, sizes = np.unique(values[gaps & ~np.isnan(values)], return_counts=True)
            if any(level not in values[~gaps] for level in levels[sizes >= LEAST_UNOBSERVED]):
                found.append(other)
    if found:
        text = (
            f"{name} is missing for everyone in some group of {listing(found)}, so its values "
            "there are borrowed from other groups. If it does not apply to them, set it with "
        )
        yield Note(
            Message(text, Function("derive"), " or leave them out with ", Function("keep"), ".")
        )


def _by_values(numbers: Collection[Floats], rows: Array) -> Array:
    """The rows in an order that follows from their values, so that a file's order is immaterial."""
    key = np.zeros(len(rows))
    for place, values in enumerate(numbers, 1):
        key += np.nan_to_num(values[rows], nan=-np.pi) * np.sin(place)
    return np.asarray(rows[key.argsort(kind="stable")])


def draw_donors(
    columns: Mapping[str, Column],
    groups: Mapping[str, Array],
    sets: int,
    iterations: int,
    seed: int,
) -> Drawn:
    """Each of the `groups`, which are rows by a name for messages, is imputed by itself."""
    numbers = {name: _numbers(column) for name, column in columns.items()}
    methods = {name: method_for(column) for name, column in columns.items()}
    gaps = {name: np.flatnonzero(np.isnan(values)) for name, values in numbers.items()}
    missing = {name: rows for name, rows in gaps.items() if len(rows)}
    donors = {name: np.empty((sets, len(rows)), np.int32) for name, rows in missing.items()}
    moments = {name: np.zeros((2, sets, iterations)) for name in missing}
    notes = {name: list(_unobserved_groups(name, numbers, methods)) for name in missing}
    for place, (where, given) in enumerate(groups.items()):
        rows = _by_values(numbers.values(), given)
        within = {name: values[rows] for name, values in numbers.items()}
        matrix, variables, targets = _standardised(within, methods, where)
        if not targets:
            continue
        for name, note in _cautions(matrix, variables, targets, where):
            notes[name].append(note)
        cells = {n: np.searchsorted(missing[n], rows[t.missing]) for n, t in targets.items()}
        # Each set has its own stream, so the number of threads changes nothing.
        streams = [np.random.default_rng([seed, place, number]) for number in range(sets)]
        run = partial(chain, matrix, list(targets.values()), iterations)
        for number, found in enumerate(in_order(run, streams)):
            for name, by_round in zip(targets, found, strict=True):
                donors[name][number, cells[name]] = rows[by_round[-1]]
                values = within[name][by_round]
                moments[name][:, number] += values.sum(axis=1), np.vecdot(values, values)
    imputed = {}
    for name, rows in missing.items():
        mean, square = moments[name] / len(rows)
        trace = np.array([mean, np.sqrt(np.maximum(square - mean**2, 0))])
        imputed[name] = Imputed(rows, donors[name], methods[name], trace, notes[name])
    return Drawn(imputed, sets)
