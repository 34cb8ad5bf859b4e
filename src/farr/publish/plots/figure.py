"""The figure that every plot is: it shows and saves itself, and keeps users' text as text."""

import io
import logging
import os
import sys
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image, ImageShow

from farr.core.arguments import with_checked_methods
from farr.core.errors import FarrError, listing, warn
from farr.data.saving import write_whole

DPI = 200
FONT = "DejaVu Sans"  # Matplotlib brings it, so plots look the same everywhere
FORMATS = {"png": "Software", "svg": "Date", "pdf": "CreationDate"}  # and what would vary by run
_STYLE_LOCK = threading.RLock()  # rcParams are shared by all threads


@with_checked_methods
class Plot(Figure):
    """A Matplotlib figure. `caption` says what is drawn, and serves as its alternative text."""

    caption = ""

    @classmethod
    def of_size(cls, width: float = 6.4, height: float = 4.2) -> "Plot":
        figure = cls(figsize=(width, height), dpi=100, layout="constrained", facecolor="white")
        FigureCanvasAgg(figure)
        return figure

    def captioned(self, *sentences: str) -> "Plot":
        self.caption = " ".join(sentence for sentence in sentences if sentence)
        return self

    def labelled(self, title: str | None, xlabel: str | None, ylabel: str | None) -> "Plot":
        """An axis's label is replaced wherever a panel has it, and "" removes it."""
        for text, axes in (
            (xlabel, [axes.xaxis for axes in self.axes]),
            (ylabel, [axes.yaxis for axes in self.axes]),
        ):
            if text is not None:
                for axis in [axis for axis in axes if axis.get_label_text()] or axes[:1]:
                    axis.label.set_text(text)
        if title:
            width, height = self.get_size_inches()
            lines = textwrap.wrap(title, int(9 * width))
            self.suptitle("\n".join(lines), size=11, weight="bold", x=0.01, ha="left")
            self.set_size_inches(width, height + 0.1 + 0.19 * len(lines))
        return self

    def with_fonts(self) -> "Plot":
        """Each text is taken as written, in a font that has its characters."""
        texts = [text for text in self.findobj(Text) if text.get_text()]
        families, lacking = _fonts_for(frozenset("".join(text.get_text() for text in texts)))
        for text in texts:
            text.set_parse_math(False)
            text.set_fontfamily(families)
        if lacking:
            warn(
                f"No installed font has {listing(sorted(lacking), 5)}, so the plot shows boxes "
                "there. Install one that does, such as Noto Sans CJK, or give other labels."
            )
        return self

    def draw(self, renderer: Any) -> None:
        with default_style():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with default_style():
            super().savefig(*args, **options)

    def _rendered(self, form: str) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=form, dpi=DPI, metadata={FORMATS[form]: None})
        return buffer.getvalue()

    def png(self) -> bytes:
        """The picture, at 200 dots to the inch."""
        return self._rendered("png")

    def show(self, warn: bool = True) -> None:
        """Show the picture in the notebook or, from a terminal, in the system's image viewer."""
        if "ipykernel" in sys.modules:
            sys.modules["IPython"].display.display(self)
        elif not ImageShow.show(Image.open(io.BytesIO(self.png()))):
            raise FarrError('There is no image viewer here. Use .save("figure.png") instead.')

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self.png(), {"width": round(100 * self.get_figwidth()), "alt": self.caption}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .png, .svg or .pdf file, whole or not at all."""
        target = Path(path).expanduser() if isinstance(path, str | os.PathLike) else Path()
        if (form := target.suffix.lower()[1:]) not in FORMATS:
            raise FarrError(f"A plot is saved as .png, .svg or .pdf, so it cannot be {path!s:.80}.")
        write_whole(target, self._rendered(form))


@contextmanager
def default_style() -> Iterator[None]:
    """Matplotlib's own defaults, whatever the user's rcParams are, which are then restored.

    `with_fonts` warns once of missing characters, and chooses fonts of other weights on purpose.
    """
    log = logging.getLogger(font_manager.__name__)
    with _STYLE_LOCK, style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        level = log.level
        log.setLevel(logging.ERROR)
        try:
            yield
        finally:
            log.setLevel(level)


@cache
def _add_new_fonts() -> None:
    """Matplotlib's list on disk lacks the fonts that were installed after its first use."""
    known = {font.fname for font in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        with suppress(OSError, RuntimeError, ValueError):  # it cannot be read, or scaled
            font_manager.fontManager.addfont(path)


@cache
def _characters(path: str) -> frozenset[str]:
    with suppress(OSError, RuntimeError):  # a font that was removed, or cannot be read
        return frozenset(map(chr, font_manager.get_font(path).get_charmap()))
    return frozenset()


def _distance_from_regular(font: font_manager.FontEntry) -> tuple[int, str]:
    weight = font_manager.weight_dict[font.weight] if isinstance(font.weight, str) else font.weight
    return abs(weight - 400), font.name


def _fonts_for(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The families to try in turn, and the characters that none of them has."""
    families, lacking = [FONT], characters - {"\n"}
    lacking -= _characters(font_manager.findfont(font_manager.FontProperties(family=[FONT])))
    if not lacking:
        return families, lacking
    _add_new_fonts()
    for font in sorted(font_manager.fontManager.ttflist, key=_distance_from_regular):
        is_plain = font.style == "normal" and "Last" not in font.name
        if lacking and is_plain and (covered := lacking & _characters(font.fname)):
            families.append(font.name)
            lacking -= covered
    return families, lacking
