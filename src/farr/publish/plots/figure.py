"""The figure that every plot is: it shows and saves itself, and keeps users' text as text."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from farr.data.saving import write_whole
from farr.errors import FarrError, listing, warn

DPI = 200
FONT = "DejaVu Sans"  # Matplotlib brings it, so plots look the same everywhere
FORMATS = {"png": "Software", "svg": "Date", "pdf": "CreationDate"}  # and what would vary by run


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

    def with_fonts(self) -> "Plot":
        """Each text is taken as written, in a font that has its characters."""
        texts = [text for text in self.findobj(Text) if text.get_text()]
        families, lacking = _fonts_for(frozenset("".join(text.get_text() for text in texts)))
        for text in texts:
            text.set(parse_math=False, usetex=False, fontfamily=families)
        if lacking:
            warn(
                f"No installed font has {listing(sorted(lacking), 5)}, so the plot shows boxes "
                "there. Install one that does, such as Noto Sans CJK, or give other labels."
            )
        return self

    def draw(self, renderer: Any) -> None:
        with _no_glyph_warnings():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with _no_glyph_warnings():
            super().savefig(*args, **options)

    def _rendered(self, form: str) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=form, dpi=DPI, metadata={FORMATS[form]: None})
        return buffer.getvalue()

    def png(self) -> bytes:
        """The picture, at 200 dots to the inch."""
        return self._rendered("png")

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self.png(), {"width": round(100 * self.get_figwidth()), "alt": self.caption}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .png, .svg or .pdf file, whole or not at all."""
        target = Path(path).expanduser() if isinstance(path, str | os.PathLike) else Path()
        if (form := target.suffix.lower()[1:]) not in FORMATS:
            raise FarrError(f"A plot is saved as .png, .svg or .pdf, so it cannot be {path!s:.80}.")
        write_whole(target, self._rendered(form))


@contextmanager
def _no_glyph_warnings() -> Iterator[None]:
    """`with_fonts` has said it once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@cache
def _characters(path: str) -> frozenset[str]:
    with suppress(OSError, RuntimeError):  # a font that was removed, or cannot be read
        return frozenset(map(chr, font_manager.get_font(path).get_charmap()))
    return frozenset()


def _fonts_for(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The families to try in turn, and the characters that none of them has."""
    families, lacking = [FONT], characters - {"\n"}
    lacking -= _characters(font_manager.findfont(font_manager.FontProperties(family=[FONT])))
    for font in font_manager.fontManager.ttflist if lacking else ():
        is_plain = font.style == "normal" and font.weight == 400 and "Last" not in font.name
        if lacking and is_plain and (found := lacking & _characters(font.fname)):
            families.append(font.name)
            lacking -= found
    return families, lacking
