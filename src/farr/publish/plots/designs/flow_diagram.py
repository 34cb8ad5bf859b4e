"""The flow diagram of STROBE and CONSORT: those who remain go down, the excluded to the side."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from farr.data.vocabulary import Vocabulary
from farr.designs.flow import Flow
from farr.publish.plots.figure import Plot
from farr.publish.plots.kinds import draws_data
from farr.publish.plots.style import INK, SIZE, require_few, wrapped
from farr.publish.text.designs.exclusions import (
    Size,
    Stage,
    counting_rules,
    not_known,
    size_after,
    stages,
)
from farr.publish.text.rounding import whole
from farr.publish.text.wording import capital

# Lengths are in inches, and y runs down the page.
WIDTH, MARGIN, LINE, PADDING, GAP = 6.4, 0.05, 0.17, 0.09, 0.2
MAIN_WIDTH, SIDE_LEFT = 2.5, 2.2
LETTERS_PER_INCH = 13.5
MOST_LINES, MOST_STEPS = 8, 60


class Arm(NamedTuple):
    name: str
    analysed: Size
    lost: int  # eligible participants who were not analysed

    @property
    def eligible(self) -> int:
        return (self.analysed.people or self.analysed.rows) + self.lost


def _n(size: Size) -> str:
    if size.people is None or size.is_one_each or not size.rows:
        return f"n = {whole(size.rows)}"
    rows = Size(size.rows).in_words("observation")
    return f"n = {whole(size.people)}; {rows}" if size.people else rows


def _wrapped(text: str, inches: float) -> list[str]:
    return wrapped(text, int((inches - 2 * PADDING) * LETTERS_PER_INCH), MOST_LINES).split("\n")


def _side_lines(stage: Stage, inches: float) -> list[str]:
    lines = [f"Excluded ({_n(stage.excluded)})"]
    for exclusion in stage.exclusions:
        unknown = f"; {not_known(exclusion)}" if exclusion.unknown else ""
        reason, number = exclusion.reason, f"({_n(exclusion.size)}{unknown})"
        first, *rest = _followed(_wrapped(capital(reason), inches - 0.15), number, inches - 0.15)
        lines += [f"•  {first}", *(f"    {line}" for line in rest)]
    return lines


def _followed(lines: list[str], number: str, inches: float) -> list[str]:
    """The count goes on the last line if it fits there whole."""
    if len(_wrapped(joined := f"{lines[-1]} {number}", inches)) == 1:
        return [*lines[:-1], joined]
    return [*lines, *_wrapped(number, inches)]


def _box(
    axes: Axes, lines: Sequence[str], left: float, top: float, width: float, is_list: bool = False
) -> float:
    """Returns the y of its lower edge."""
    height = LINE * len(lines) + 2 * PADDING
    axes.add_patch(Rectangle((left, top), width, height, fill=False, edgecolor=INK, lw=0.8))
    x, side = (left + PADDING, "left") if is_list else (left + width / 2, "center")
    for i, line in enumerate(lines):
        y = top + PADDING + LINE * (i + 0.75)
        axes.text(x, y, line, size=SIZE, color=INK, ha=side)
    return top + height


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    look = {"arrowstyle": "-|>", "color": INK, "lw": 0.8, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=look)


@draws_data(Flow, "flow")
def of_flow(
    flow: Flow, words: Vocabulary, last: str = "Included", arms: Sequence[Arm] = ()
) -> Plot:
    """`last` names those who remain at the end, and `arms` divide them."""
    require_few(len(flow.steps), "steps", MOST_STEPS)
    figure = Plot.of_size(WIDTH)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    middle, side_width = MARGIN + MAIN_WIDTH / 2, WIDTH - MARGIN - SIDE_LEFT

    def main_box(name: str, size: Size, top: float) -> float:
        lines = [name, *_wrapped(f"({_n(size)})", MAIN_WIDTH)]
        return _box(axes, lines, MARGIN, top, MAIN_WIDTH)

    every = list(stages(flow, words))
    has_criteria = any(stage.is_eligibility for stage in every)
    start = "Assessed for eligibility" if has_criteria else "In the study"
    y = main_box(start, size_after(flow, flow.steps[0]), MARGIN)
    for stage in every:
        bottom = _box(axes, _side_lines(stage, side_width), SIDE_LEFT, y + GAP, side_width, True)
        branch = (y + GAP + bottom) / 2
        _arrow(axes, (middle, branch), (SIDE_LEFT, branch))
        _arrow(axes, (middle, y), (middle, bottom + GAP))
        name = last if stage is every[-1] else "Eligible"
        y = main_box(name, stage.remaining, bottom + GAP)
    if arms:
        y = _arms(axes, arms, middle, y)
    figure.set_size_inches(WIDTH, y + MARGIN)
    axes.set(xlim=(0, WIDTH), ylim=(y + MARGIN, 0))
    return figure.captioned("Flow of participants.", *counting_rules(flow))


def _arms(axes: Axes, arms: Sequence[Arm], middle: float, y: float) -> float:
    pitch = min(MAIN_WIDTH + GAP, (WIDTH - 2 * MARGIN + GAP) / len(arms))
    width, fork = pitch - GAP, y + GAP
    centres = [MARGIN + i * pitch + width / 2 for i in range(len(arms))]
    axes.plot([middle, middle], [y, fork], color=INK, lw=0.8)
    axes.plot([centres[0], centres[-1]], [fork, fork], color=INK, lw=0.8)
    bottoms = []
    for centre, arm in zip(centres, arms, strict=True):
        _arrow(axes, (centre, fork), (centre, fork + GAP))
        texts = [capital(arm.name), f"({_n(arm.analysed)})"]
        if any(other.lost for other in arms):
            texts.append(f"Not analysed: {whole(arm.lost)} of {whole(arm.eligible)}")
        lines = [line for text in texts for line in _wrapped(text, width)]
        bottoms.append(_box(axes, lines, centre - width / 2, fork + GAP, width))
    return max(bottoms)
