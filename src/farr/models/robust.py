"""Sandwich covariances, with the conventions of R's sandwich package."""

from dataclasses import replace

import numpy as np

from farr.data.columns import Array, Floats
from farr.errors import FarrError, Note, announce, check_choice
from farr.formula.frame import Frame
from farr.models.fit import Fit
from farr.models.influence import Pulls

KINDS = ("HC0", "HC1", "HC2", "HC3")
FEW_CLUSTERS = 30
# Clusters are summed some at a time, so that their sums never take more numbers than this.
MAX_SUMS = 2**24


def read_kind(vcov: str | None, clustered: bool, default: str) -> str | None:
    kind = vcov.upper() if isinstance(vcov, str) else vcov
    check_choice(
        "With cluster, vcov" if clustered else "vcov", kind, (None, *KINDS[: 4 - 2 * clustered])
    )
    return kind or (default if clustered else None)


def with_sandwich(fit: Fit, kind: str | None) -> Fit:
    """The fit with its covariance replaced, which every later interval and test then uses."""
    if kind is None:
        return fit
    if fit.interval_method == "profile":
        raise FarrError(
            "Firth's method has no robust errors. Leave out firth, or vcov and cluster."
        )
    pulls, cluster, notes = Pulls(fit), fit.sample.rows.recipe.cluster, []
    used, df = fit.rows.used, fit.rows.used - int(fit.predictor.kept.sum())
    if not df:
        raise FarrError("Robust errors need more rows than coefficients.")
    if cluster is None:
        meat, method = (
            _by_row(pulls, kind) * (used / df if kind == "HC1" else 1),
            f"robust ({kind})",
        )
    else:
        meat, clusters = _by_cluster(pulls, cluster.name)
        meat *= clusters / (clusters - 1) * ((used - 1) / df if kind == "HC1" else 1)
        method = f"clustered by {cluster.name} ({clusters} clusters, {kind})"
        if clusters < FEW_CLUSTERS:
            notes.append(
                Note(f"With only {clusters} clusters, clustered errors tend to be too small.")
            )
    values, vectors = np.linalg.eigh(meat)
    root = fit.model.unit_root @ (vectors * np.sqrt(np.maximum(values, 0)))
    if np.isnan(fit.predictor.root).any():  # as on the boundary, where no Wald figures hold
        root = fit.predictor.root
    predictor = fit.predictor._replace(root=root)
    return replace(fit, predictor=predictor, robust=method, notes=fit.notes + announce(notes))


def _by_row(pulls: Pulls, kind: str) -> Floats:
    def summarise(frame: Frame) -> tuple[Floats, ...]:
        pull = pulls(frame)
        squares = np.square(pull.score)
        if kind in ("HC2", "HC3"):
            rest = 1 - pull.leverage()
            if (alone := rest < 1e-10).any():
                raise FarrError(
                    f"Row {frame.positions[alone.argmax()] + 1} alone decides a coefficient, so "
                    f'{kind} is not defined. Merge its level with another, or use vcov="HC1".'
                )
            squares /= rest if kind == "HC2" else rest * rest
        return pull.block.cross(squares)

    width = len(pulls.root)
    gram = pulls.basis.layout.gram(pulls.fit.sample.rows.total(summarise))[:width, :width]
    return np.asarray(pulls.root.T @ gram @ pulls.root)


def cluster_codes(fit: Fit, name: str) -> tuple[Array, int]:
    """A code from 0 for each complete row's cluster, and how many codes there may be."""
    values = fit.sample.rows.collect(lambda frame: frame.values[name])
    if values.dtype.kind in "iu" and int(values.max()) - int(values.min()) < len(values):
        codes = np.subtract(values, values.min(), dtype=np.intp, casting="unsafe")
    else:
        codes = np.unique(values, return_inverse=True)[1]
    return codes, int(codes.max()) + 1


def _by_cluster(pulls: Pulls, name: str) -> tuple[Floats, int]:
    fit = pulls.fit
    rows, width, root = fit.sample.rows, len(fit.design) + 1, fit.model.unit_root
    codes, count = cluster_codes(fit, name)

    def entries(frame: Frame) -> list[tuple[Array, Array]]:
        score = fit.model.scores(frame, fit.linear_predictor(frame))[0]
        slots = ((slot, frame.product(slot.numerics)) for slot in fit.design.slots)
        return [
            (
                slot.columns.take(frame.cells(slot.factors)) if slot.factors else slot.columns,
                score if values is None else score * values,
            )
            for slot, values in slots
        ]

    meat, step = np.zeros((root.shape[1],) * 2), max(1, MAX_SUMS // width)
    for first in range(0, count, step):
        size, done = min(step, count - first), 0
        sums = np.zeros((size + 2) * width)  # the first and last rows take other rounds' clusters
        for block in rows.map(entries):
            own = codes[done : (done := done + len(block[0][1]))] if block else codes[:0]
            starts = (np.clip(own - first, -1, size) + 1) * width
            for columns, values in block:
                np.add.at(sums, starts + columns, values)
        spread = sums.reshape(-1, width)[1:-1, :-1] @ root
        meat += spread.T @ spread
    if rows.tally.weightless:
        codes = codes[rows.collect(lambda frame: np.asarray(frame.weights) > 0)]
    clusters = int(np.count_nonzero(np.bincount(codes)))
    if clusters < 2:
        raise FarrError(f"{name} has only one cluster in the rows used. Leave out cluster.")
    return meat, clusters
