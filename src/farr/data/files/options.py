"""What a user can say about a file, and how faults in reading it are worded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from farr.core.errors import FarrError, check_choice
from farr.core.messages import Option
from farr.data.files.missing_words import MissingWords, Na

UPLOADS = "farr-upload-"  # starts the name of a folder that briefly holds a file from the page
# What Excel and statistical programs write: in Western and Central Europe, in Cyrillic, in Korea,
# Japan and China.
NARROW_ENCODINGS = ("utf-8", "cp1252", "cp1250", "cp1251", "cp949", "cp932", "gb18030")


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None = None
    skip: int | Sequence[int] | None = None
    na: Na = None
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("dates", self.dates, (None, "dmy", "mdy"))
        one_sign = isinstance(self.sep, str) and len(self.sep) == 1 and self.sep not in '"\r\n'
        if self.sep is not None and not (one_sign and self.sep.isascii()):
            raise FarrError(f'sep must be one plain character, such as ";", not {self.sep!r}.')
        lines = self.skip if isinstance(self.skip, Sequence) else [self.skip or 0]
        if not all(isinstance(line, int) and line >= 0 for line in lines):
            raise FarrError(
                "skip is the number of lines above the header, or a list of the lines to leave "
                f"out, such as [2, 40], not {self.skip!r}."
            )

    @property
    def missing_words(self) -> MissingWords:
        return MissingWords.from_option(self.na)


def named(path: Path) -> str:
    """For a message. An upload's folder would mean nothing to its user."""
    return path.name if path.parent.name.startswith(UPLOADS) else str(path)


@contextmanager
def reading(path: Path, *library_errors: type[BaseException]) -> Iterator[None]:
    """A library's complaint about a file becomes one message."""
    faults: tuple[type[BaseException], ...]
    faults = (pl.exceptions.PolarsError, pl.exceptions.PanicException, *library_errors)
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise FarrError(
            f"{named(path)} cannot be read: {cause}. Check the file, or save it again."
        ) from None
    except faults as error:
        cause = (str(error).strip() or "it ends too soon").splitlines()[0]
        raise FarrError(
            f"{named(path)} is truncated or damaged, or is not what its extension says ({cause}). "
            "Save or download it again."
        ) from None


class Stamp(NamedTuple):
    """A file as it was when first seen."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        with reading(path):
            status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    @property
    def is_current(self) -> bool:
        return self.path.exists() and Stamp.of(self.path) == self

    def check(self) -> None:
        if not self.is_current:
            raise FarrError(
                f"{named(self.path)} has changed since it was read. Fit the model again."
            )


def not_decodable(
    path: Path, encoding: str | None, where: str = "", choices: Sequence[str] = NARROW_ENCODINGS
) -> FarrError:
    return FarrError(
        f"{named(path)} is not {encoding or 'UTF-8'} text{where}. Name its encoding with ",
        Option("encoding", choices=[name for name in choices if name != encoding]),
        ", such as cp1252 for Western Europe and the Americas, cp949 for Korean, or "
        'utf-16 for Excel\'s "Unicode text".',
    )


class NoRowsError(FarrError):
    """Among other parts, an empty one does no harm."""


def no_rows(path: Path) -> NoRowsError:
    return NoRowsError(f"{named(path)} has a header but no rows. Export the data again.")
