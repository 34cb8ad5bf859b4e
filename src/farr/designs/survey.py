"""Complex surveys: sampling weights, strata and sampling units, or replicate weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from numbers import Real
from typing import Any, Literal

from farr.core.errors import FarrError, Note, check_choice, count, listing
from farr.core.messages import Function, Option
from farr.data.reading import open_source
from farr.data.sources import (
    Data,
    Source,
    Step,
    require_column,
)
from farr.data.study_design import DesignKind, StudyDesign
from farr.designs.linearisation import LONELY_RULES, DesignError, Strata, linearised, whole_strata
from farr.designs.replicates import METHODS, replicate_df, replicated, scales
from farr.engine.rows import Rows
from farr.inference.inference import DegreesOfFreedom, Inference, SurveyVariance
from farr.models.base.model import Model
from farr.models.sandwich import cluster_scores, with_meat
from farr.models.spec import Spec


@dataclass(frozen=True)
class Survey(Step):
    function = "survey"
    weights: str
    strata: str | None = None
    psu: str | None = None
    population: str | None = None
    replicates: tuple[str, ...] | None = None
    method: str | None = None
    fay: float | None = None
    scale: float | tuple[float, ...] | None = None
    lonely: str | None = None
    df: float | None = None


def survey(
    data: Data,
    weights: str,
    *,
    strata: str | None = None,
    psu: str | None = None,
    population: str | None = None,
    replicates: str | Sequence[str] | None = None,
    method: Literal["jackknife", "brr", "fay", "bootstrap"] | None = None,
    fay: float | None = None,
    scale: float | Sequence[float] | None = None,
    lonely: Literal["certainty", "adjust", "average"] | None = None,
    df: float | None = None,
) -> Any:
    """State a survey's design. Every analysis then honours it, as R's survey package does.

    `weights`, `strata` and `psu`, the primary sampling units, name columns; units are nested in
    strata. `population` names each stratum's number of units, or its sampling fraction, for the
    finite population correction. `lonely` is the rule for a stratum with one unit.
    Or give `replicates`, a list of columns or a pattern such as "rep*", and their `method`, with
    `fay`'s coefficient. `scale` replaces the method's multiplier, and may differ by replicate.
    `df` replaces the degrees of freedom. A subgroup keeps the whole design, however it is made.

    >>> data = farr.survey("example:survey", "weight", strata="stratum", psu="psu")
    >>> farr.lm("sbp ~ age", data).robust
    'by linearisation (20 strata, 60 sampling units)'

    :title: Survey
    :purpose: For a sample with weights. Every analysis then honours its design.
    :param weights: The sampling weights.
    :param strata: If the sample was stratified.
    :param psu: The primary sampling units, such as clusters.
    :param population: Each stratum's number of units, or its sampling fraction.
    :param replicates: Replicate weights, in place of strata and units.
    :param method: How the replicates were made.
    :param df: In place of the design's own.
    :param lonely: The rule for a stratum with one unit.
    """
    source = open_source(data, honours={DesignKind.IMPUTED})

    def column(option: str, name: Any) -> Any:
        if name is None and option != "weights":
            return None
        if not isinstance(name, str):
            raise FarrError(
                Option(option), " names a column. Make one with ", Function("derive"), "."
            )
        return require_column(option, name, source.names)

    roles = {"weights": weights, "strata": strata, "psu": psu, "population": population}
    named = {option: column(option, name) for option, name in roles.items()}
    check_choice("lonely", lonely, (None, *LONELY_RULES))
    if df is not None and not (isinstance(df, Real) and df > 0):
        raise FarrError(Option("df"), f" must be a number above 0, not {df!r}.")
    if replicates is None:
        if (method, fay, scale) != (None, None, None):
            raise FarrError("method, fay and scale are for ", Option("replicates"), ".")
        return SurveySource(source, Survey(**named, lonely=lonely, df=df))
    if strata or psu or population or lonely:
        raise FarrError("Replicate weights already hold the design. Give them, or strata and psu.")
    names = list(replicates)
    if isinstance(replicates, str):
        pattern = replicates.casefold()
        names = [
            n for n in source.names if fnmatchcase(n.casefold(), pattern) and n != named["weights"]
        ]
    if len(names) < 2:
        raise FarrError(
            Option("replicates"),
            f" gives {count(len(names), 'column')}. List them, or write a pattern such as rep*.",
        )
    check_choice("method", method, METHODS, "With replicates, ")
    step = Survey(
        named["weights"],
        replicates=tuple(column("replicates", name) for name in names),
        method=method,
        fay=fay,
        scale=tuple(scale) if isinstance(scale, Sequence) else scale,
        df=df,
    )
    return SurveySource(source, step)


class SurveySource(StudyDesign):
    kind = DesignKind.SURVEY

    def __init__(self, source: Source, step: Survey) -> None:
        self.source, self.step, self.steps = source, step, (step,)
        self.weights: str = step.weights
        self.columns = list(step.replicates or dict.fromkeys(filter(None, (step.strata, step.psu))))
        if step.replicates:
            self.scales = scales(len(step.replicates), step.method, step.fay, step.scale)

    def on(self, source: Source) -> "SurveySource":
        return SurveySource(source, self.step)

    def on_resample(self, source: Source) -> Source:
        raise FarrError(
            "Drawing rows would ignore the survey's strata and sampling units. A fit's own "
            "intervals already allow for them."
        )

    @cached_property
    def strata(self) -> Strata:
        """Of the whole sample, with the rows that `keep` left out."""
        step = self.step
        return whole_strata(self.source, step.strata, step.psu, step.population)

    def require_complete(self, rows: Rows) -> None:
        """Dropping a row for want of its weight or unit would change the design in silence."""
        assert rows.recipe.weights is not None
        for variable in (rows.recipe.weights, *rows.recipe.design):
            if lacking := rows.row_counts.missing.get(variable.name):
                raise DesignError(
                    f"{variable.name} is missing in {count(lacking, 'row')}, but the design "
                    "needs it for everyone. If they are outside the sample that it is for, "
                    "exclude them with ",
                    Function("keep"),
                    f" and the condition !is.na({variable.name}).",
                )

    def inference(self, spec: Spec, model: Model) -> tuple[Inference, list[Note]]:
        rows, step = model.model_frame.rows, self.step
        self.require_complete(rows)
        if rows.recipe.cluster:
            raise FarrError(
                "A survey's errors come from its design. Give the clusters there, as ",
                Option("psu"),
                ".",
            )
        if step.replicates:
            variance = SurveyVariance(step.method, replicates=len(step.replicates))
            design_df = int(replicate_df(rows, step.replicates)[0])
            meat = replicated(spec, model, step.replicates, self.scales)
        else:
            scores, root = cluster_scores(model)
            meat, strata, units = linearised(rows, scores, root, self.strata, step.lonely)
            variance, design_df = SurveyVariance(None, strata, units), units - strata
        # As in svyglm, each coefficient but the intercept costs one.
        spent = len(model.slopes) if model.info.categories else model.coefficients.rank - 1
        if step.df is None and design_df <= spent:
            raise FarrError(
                f"These rows have {count(design_df, 'degree')} of freedom in the design, too "
                f"few for a model with {model.coefficients.rank} coefficients. Use fewer terms "
                "or a larger subgroup; or, to test single coefficients as Stata does, state "
                "the design with ",
                Option("df", max(design_df, 1)),
                ".",
            )
        df = DegreesOfFreedom(step.df or design_df - spent)
        return with_meat(model, meat, df, variance), []

    def lines(self) -> list[str]:
        step = self.step
        roles = {"strata": step.strata, "sampling units": step.psu, "population": step.population}
        parts = [f"{role} {name}" for role, name in roles.items() if name]
        if step.replicates:
            parts = [f"{len(step.replicates)} replicate weights"]
        return [f"Survey: {listing(parts) or 'weights only'}"]
