"""Power, or the half-width of an interval, against the size of the study."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from farr.display.numbers import percent
from farr.planning.plan import StudyPlan
from farr.planning.questions import MeanInterval, MeansTest, PlannedInterval, ProportionInterval
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import PlotKind, PlotKinds, PlotRequest, plot_kinds
from farr.publish.plots.style import GREY, INK, RED, SIZE, as_percent, look, panel
from farr.publish.text.calculators.protocol import aim
from farr.publish.text.rounding import rough


@plot_kinds.register
def _plan_kinds(plan: StudyPlan, request: PlotRequest) -> PlotKinds:
    return {"curve": PlotKind(lambda: power_curve(plan))}


def _size_axis(plan: StudyPlan) -> tuple[str, float]:
    """What is counted along the bottom, and how many of it the plan has."""
    if not plan.groups:
        return "events in all", plan.events or 0
    where = " per group" if plan.n == plan.n2 else " in the control group" if plan.n2 else ""
    if plan.recruitment.clusters:
        return "people in each cluster", plan.cluster_size or 0
    if plan.clusters:
        return f"clusters of {plan.cluster_size:,}{where}", plan.clusters[0]
    is_paired = isinstance(plan.question, MeansTest) and plan.question.is_paired
    return f"{'pairs' if is_paired else 'people'} enrolled{where}", plan.groups[0]


def power_curve(plan: StudyPlan) -> Plot:
    question, (counted, planned) = plan.question, _size_axis(plan)
    first = plan.recruitment.smallest(question.fewest)
    name, subject = "Power", f"Power to {aim(plan)}"
    if isinstance(question, PlannedInterval):
        first = max(first, plan.size / 8)  # a half-width grows without limit as the size falls
        name = f"Half-width of the {percent(question.level)} CI"
        subject = f"{name} for {aim(plan)}"
        if isinstance(question, MeanInterval) and question.unit:
            name += f" ({question.unit})"
    sizes = np.linspace(first, max(2 * plan.size, 5 * first), 200)
    figure, axes = panel(counted, name)
    axes.plot(sizes * planned / plan.size, list(map(plan.at, sizes)), **look(0).line, gid="curve")
    reached = plan.achieved
    axes.plot([0, planned, planned], [reached, reached, 0], color=GREY, ls=":", lw=1)
    axes.plot(planned, reached, "o", color=RED, ms=6, clip_on=False, zorder=3)
    is_power = not isinstance(question, PlannedInterval)
    is_share = is_power or isinstance(question, ProportionInterval)
    axes.annotate(
        f"{planned:,}: {f'{rough(100 * reached)}%' if is_share else rough(reached)}",
        (planned, reached),
        (8, -14 if is_power else 8),
        textcoords="offset points",
        size=SIZE,
        color=INK,
    )
    axes.set(xlim=(0, None), ylim=(0, 1.02 if is_power else None))
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=True))
    if is_share:
        as_percent(axes.yaxis)
    return figure.captioned(
        f"{subject.removesuffix(',')}, by the number of {counted}.", "The point is the plan."
    )
