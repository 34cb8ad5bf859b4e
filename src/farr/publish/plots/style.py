"""One look for every plot. Groups differ by marker and dashes as well as by colour."""

import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from farr.core.errors import FarrError
from farr.data.columns import Array
from farr.diagnostics.plot_data.thinning import Thinned
from farr.publish.plots.figure import Plot
from farr.publish.text.rounding import MINUS, rough
from farr.publish.text.wording import capital

SIZE = 9
INK, GREY = "#222222", "#777777"
# Okabe and Ito's colours, without the yellow that is lost on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = COLOURS[:2]
MARKERS = "os^DvP"
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
MAX_GROUPS = 35  # as many as colours and dashes tell apart
MAX_ROWS = 200
MAX_BANDS = 4
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "lw": 0.8, "ls": "--"}


class Look(NamedTuple):
    color: str
    marker: str
    linestyle: Any

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.color, "linestyle": self.linestyle, "linewidth": 1.6}


def look(group: int) -> Look:
    return Look(
        COLOURS[group % len(COLOURS)], MARKERS[group % len(MARKERS)], DASHES[group % len(DASHES)]
    )


def require_few(size: int, what: str, most: int = MAX_GROUPS) -> None:
    if size > most:
        raise FarrError(
            f"This plot would have {size} {what}, and can show {most}. Choose or merge some."
        )


def ems(text: str) -> float:
    """About how wide the widest line is."""
    return max(
        sum(
            1 if unicodedata.east_asian_width(c) in "WF" else 0.72 if c.isupper() else 0.58
            for c in line
        )
        for line in text.split("\n")
    )


def inches(texts: Sequence[str]) -> float:
    return max(map(ems, texts), default=0) * SIZE / 72


def wrapped(text: str, width: int, lines: int = 3) -> str:
    """A text that is still too long loses its middle, since labels often differ at the end."""
    text = " ".join(text.split())
    width = max(4, round(width * min(1, 0.62 * len(text) / (ems(text) or 1))))
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        parts[lines - 1 :] = ["…" + text[1 - width :]]
    return "\n".join(parts)


def styled(axes: Axes, x: str = "", y: str = "", width: int = 48) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(labelsize=SIZE, color=GREY, labelcolor=INK)
    axes.set_xlabel(wrapped(x and capital(x), width), size=SIZE + 0.5, color=INK)
    axes.set_ylabel(wrapped(y and capital(y), min(width, 40)), size=SIZE + 0.5, color=INK)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5 if width < 40 else 7, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_tick))
    return axes


def _tick(value: float, _: object) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 and not value % 1 else f"{value + 0.0:.9g}"


def panel(x: str, y: str, width: float = 6.4, height: float = 4.2) -> tuple[Plot, Axes]:
    figure = Plot.of_size(width, height)
    return figure, styled(figure.add_subplot(), x, y)


def unit_square(x: str, y: str) -> tuple[Plot, Axes]:
    """Percentages against each other, with the diagonal."""
    figure, axes = panel(x, y, 4.6, 4.4)
    axes.axline((0, 0), slope=1, **REFERENCE_LINE)
    as_percent(axes.xaxis)
    as_percent(axes.yaxis)
    return figure, axes


def as_percent(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value + 0.0:.6g}%"))


def ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Round ratios on a log axis, few enough not to touch."""
    span = np.log10(high / low)
    if span < 0.6:
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    else:
        stride = int(span // 4) + 1
        powers = np.arange(np.floor(np.log10(low) / stride) * stride, np.log10(high) + 1, stride)
        ticks = np.outer(10**powers, [1, 2, 5] if span < 1.9 else [1]).ravel()
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_ticks(
        ticks,
        [rough(t, 9) if 1e-4 < t < 1e5 else f"{t:.0e}".replace("-", MINUS) for t in ticks.tolist()],
    )
    axis.set_minor_locator(NullLocator())


def group_ticks(
    axes: Axes, names: Sequence[str], below: Sequence[str] = (), room: int = 62
) -> None:
    """Names along the bottom, turned on end if there are many. The figure grows to hold them."""
    require_few(len(names), "groups", MAX_ROWS)
    figure, is_turned = axes.figure, len(names) > 7
    assert isinstance(figure, Plot)
    texts = [wrapped(n, 36, 1) if is_turned else wrapped(n, room // len(names), 5) for n in names]
    if below:
        pairs = zip(texts, below, strict=True)
        texts = [f"{text} ({more})" if is_turned else f"{text}\n{more}" for text, more in pairs]
    axes.set_xticks(range(len(names)), texts, rotation=90 * is_turned)
    axes.set_xlim(-0.6, len(names) - 0.4)
    width, height = figure.get_size_inches()
    more = inches(texts) if is_turned else 0.14 * max(text.count("\n") for text in texts)
    figure.set_size_inches(max(width, 1 + 0.19 * len(names)), height + more)


def legend(
    figure: Plot,
    names: Sequence[str],
    title: str,
    markers: bool = True,
    handles: Sequence[Any] = (),
    lines: bool = True,
) -> None:
    """Beside the axes, where it hides nothing. The figure grows to hold it."""
    keys = handles or [
        Line2D([], [], **look(i).line, marker=look(i).marker if markers else "", markersize=4)
        for i in range(len(names))
    ]
    for key in () if lines else keys:
        key.set_linestyle("")
    texts, title = (
        [wrapped(name, *((26, 3) if len(names) < 10 else (40, 1))) for name in names],
        wrapped(title and capital(title), 28),
    )
    # Names are set afterwards, as Matplotlib drops any that starts with an underscore.
    box = figure.legend(
        keys,
        ["-"] * len(names),
        loc="outside right upper",
        frameon=False,
        fontsize=SIZE,
        title=title,
        title_fontsize=SIZE,
        alignment="left",
        handlelength=3,
        labelcolor=INK,
    )
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set_text(text)
    tall = 0.3 + sum(0.21 + 0.15 * text.count("\n") for text in [title, *texts])
    width, height = figure.get_size_inches()
    figure.set_size_inches(width + inches([title, *texts]), max(height, tall))


def footnote(figure: Plot, *paragraphs: str) -> None:
    """Under everything else. The figure grows to hold it."""
    width, height = figure.get_size_inches()
    text = "\n".join(wrapped(part, int(15.5 * width), 4) for part in paragraphs if part)
    figure.supxlabel(text, x=0.01, ha="left", size=SIZE - 1, color=INK)
    figure.set_size_inches(width, height + 0.05 + 0.14 * (1 + text.count("\n")))


def spread(size: int) -> Array:
    """Offsets from -0.5 to 0.5 that keep points apart, the same each time."""
    return np.asarray((0.5 + np.arange(size) * 0.618034) % 1 - 0.5)


def dots(axes: Axes, x: Array, y: Array, appearance: Look | None = None, among: int = 0) -> None:
    appearance, many = appearance or look(0), max(among, len(x))
    size, alpha = (5, 0.8) if many <= 100 else (3.5, 0.5) if many <= 600 else (2.6, 0.35)
    axes.plot(
        x,
        y,
        ls="",
        marker=appearance.marker,
        color=appearance.color,
        ms=size,
        mew=0,
        alpha=alpha,
        gid="rows",
    )


def band(
    axes: Axes, x: Array, figures: Array, appearance: Look, shaded: bool, step: bool = False
) -> None:
    estimate, low, high = np.where(np.isfinite(figures), figures, np.nan)
    if shaded:
        axes.fill_between(
            x,
            low,
            high,
            color=appearance.color,
            alpha=0.18,
            lw=0,
            step="post" if step else None,
            zorder=2.2,
        )
    drawn = "steps-post" if step else "default"
    axes.plot(x, estimate, **appearance.line, drawstyle=drawn, zorder=3, gid="curve")


def whiskers(axes: Axes, x: Array, figures: Array, appearance: Look, hollow: bool = False) -> None:
    estimate, low, high = np.where(np.isfinite(figures), figures, np.nan)
    axes.vlines(x, low, high, color=appearance.color, lw=0.8 if hollow else 1.6, zorder=3)
    axes.plot(
        x,
        estimate,
        ls="",
        marker=appearance.marker,
        color=appearance.color,
        ms=5,
        zorder=4,
        mfc="white" if hollow else appearance.color,
        gid="observed" if hollow else "estimates",
    )


def thinning(rows: Thinned, noun: str = "rows") -> str:
    text = (
        f"Of {rows.total:,} {noun}, {len(rows.even):,} are drawn: an even sample and the extremes."
    )
    return "" if rows.is_all else text
