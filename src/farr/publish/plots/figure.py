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
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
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
COMPRESSION = 3  # of PNG files
DATES = {"svg": "Date", "pdf": "CreationDate"}  # the metadata that would vary by run
FORMATS = ("png", *DATES)
_STYLE_LOCK = threading.RLock()  # rcParams are shared by all threads
_IS_STYLED = ContextVar("is_styled", default=False)
# A title at a fixed height spares measuring both axes of every panel at every pass.
_STYLE: list[str | dict[str, Any]] = ["default", {"axes.titley": 1.0}]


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

    def png(self) -> bytes:
        """The picture, at 200 dots to the inch.

        `savefig` would draw it twice, once only to lay it out, and would encode an alpha channel.
        """
        with default_style():
            own, dpi = self.canvas, self.dpi
            try:
                self.set_dpi(DPI)
                canvas: Any = FigureCanvasAgg(self)
                canvas.draw()
            finally:
                self.set_canvas(own)
                self.set_dpi(dpi)
        pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        buffer = io.BytesIO()
        pixels.save(buffer, "png", dpi=(DPI, DPI), compress_level=COMPRESSION)
        return buffer.getvalue()

    def _vector(self, form: str) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=form, dpi=DPI, metadata={DATES[form]: None})
        return buffer.getvalue()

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
        write_whole(target, self.rendered(form))

    def rendered(self, form: str) -> bytes:
        """As one of `FORMATS`."""
        return self.png() if form == "png" else self._vector(form)


@contextmanager
def default_style() -> Iterator[None]:
    """Matplotlib's own defaults, whatever the user's rcParams are, which are then restored.

    `with_fonts` warns once of missing characters, and chooses fonts of other weights on purpose.
    """
    if _IS_STYLED.get():
        yield
        return
    log = logging.getLogger(font_manager.__name__)
    with _STYLE_LOCK, style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        level, token = log.level, _IS_STYLED.set(True)
        log.setLevel(logging.ERROR)
        try:
            yield
        finally:
            log.setLevel(level)
            _IS_STYLED.reset(token)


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
