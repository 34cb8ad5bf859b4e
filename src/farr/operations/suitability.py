"""What a study's design, and its participants' privacy, rule out for a named function."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from farr.core.errors import FarrError
from farr.core.messages import Message, Option, python_literal
from farr.data.identifiers import has_id_name
from farr.data.sources import Source, find_column, load_frame, no_column_error
from farr.designs.keep import keep
from farr.formula.parser import parse_expression, parse_formula
from farr.formula.specials import is_surv
from farr.formula.syntax import Node, quoted
from farr.inference.measures import RISK_DIFFERENCE, RISK_RATIO
from farr.models.fit import Fit
from farr.operations.table import DESCRIBING, Operation
from farr.publish.privacy import refuse_identifiers
from farr.publish.report.questions import Request

_MOST_VISITS = 8
_GROUPING = ("cluster", "id", "strata", "block")  # options that allow for rows that are related
_LISTED = ("columns", "by", "variable", "exposure")  # options whose values a result would list
# These estimate how common an outcome is. The second kind do so if the fit's outcome is an event.
_OF_RISKS = ("risk_ratio", "risk_difference", "prevalence", "decision_curve")
_OF_FITTED_RISKS = ("means", "marginal", "validate", "cross_validate")


def _sides(formulas: Sequence[str]) -> list[Node]:
    return [side for f in map(parse_formula, formulas) for side in (f.left, f.right) if side]


def require_people_allowed_for(
    entry: Operation,
    formulas: Sequence[str],
    options: Mapping[str, Any],
    source: Source,
    request: Request,
) -> None:
    """Stops an analysis that would take a person's rows, or a matched set's, as independent."""
    sides, accepted = _sides(formulas), [p.name for p in (*entry.parameters, *entry.fit_parameters)]
    only_counts = entry.section == DESCRIBING and "level" not in accepted
    has_periods = any(is_surv(side) and side.children[2:] for side in sides)
    related = [None if request.independent or has_periods else request.id, request.matched]
    if only_counts and entry.name == "table_one":  # it calls its rows participants
        related[1] = options.get("tests") and request.matched
    elif only_counts:
        return
    used = [node.value for side in sides for node in side.names]
    used += [options[name] for name in _GROUPING if name in options]
    for name in filter(None, related):
        if (column := find_column(name, source.names)) is None:
            raise no_column_error("id", name, source.names)
        rows = keep(source, options["subset"]) if "subset" in options else source
        if column in used or load_frame(rows, [column]).drop_nulls().is_unique().all():
            continue
        remedy = Message("Allow for that with ", Option("cluster", column), ", or ask")
        raise FarrError(
            f"Several rows share a value of {column}, but this would take them as independent. ",
            remedy if "cluster" in accepted else "Ask",
            " about an outcome and an exposure, or else choose one row for each with ",
            Option("subset", choices=[] if "subset" in options else _visits(source, request)),
            ".",
        )


def _visits(source: Source, request: Request) -> list[str]:
    """A condition for each of the first visits."""
    if not (column := request.visit and find_column(request.visit, source.names)):
        return []
    visits = load_frame(source, [column]).to_series().drop_nulls().unique().sort()
    return [f"{quoted(column)} == {python_literal(visit)}" for visit in visits.head(_MOST_VISITS)]


def require_risks_allowed(
    entry: Operation, formulas: Sequence[str], fits: Sequence[Fit], request: Request
) -> None:
    if request.design != "case_control":
        return
    has_risks = (
        entry.name in _OF_RISKS
        or any(map(is_surv, _sides(formulas)))
        or any(fit.info.measure in (RISK_RATIO, RISK_DIFFERENCE) for fit in fits)
        or (entry.name in _OF_FITTED_RISKS and (not fits or any(fit.event for fit in fits)))
    )
    if has_risks:
        raise FarrError(
            "A case-control study sets its own share of cases, so it gives no risks, rates or "
            "prevalence. Use an odds ratio, or logistic regression."
        )


def _listed_names(node: Node, lists_strata: bool) -> Iterator[str]:
    """What follows a bar, such as the people of a paired test, is not listed."""
    if node.kind == "name":
        yield node.value
    elif lists_strata or not node.is_call("strata"):
        for child in node.children[:1] if "|" in node.operators else node.children:
            yield from _listed_names(child, lists_strata)


def require_no_identifiers(
    entry: Operation, inputs: Sequence[Any], options: Mapping[str, Any], id: str | None = None
) -> None:
    """For a result that goes in a document. `inputs` are its fits, or its formula and data."""
    fits = [fit for fit in inputs if isinstance(fit, Fit)]
    source = fits[0].data if fits else next((s for s in inputs if isinstance(s, Source)), None)
    if source is None:
        return
    lists_strata = entry.section == DESCRIBING or entry.returns == "pl.DataFrame"
    nodes = _sides([formula for formula in inputs if isinstance(formula, str) and "~" in formula])
    variables = [variable for fit in fits for variable in fit.recipe.predictors]
    variables += [variable for fit in fits for variable in fit.recipe.strata if lists_strata]
    names = [column for variable in variables for column in variable.columns]
    for value in filter(None, map(options.get, _LISTED)):
        texts = [value] if isinstance(value, str) else value
        names += texts
        nodes += [parse_expression(t) for t in texts if not find_column(t, source.names)]
    if id and entry.name in ("describe", "table_one") and not options.get("columns"):
        names += [] if has_id_name(id) else [id]  # they pass over identifiers only by their names
    names += [name for node in nodes for name in _listed_names(node, lists_strata)]
    refuse_identifiers(names, source, id)
