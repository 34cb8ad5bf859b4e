"""The files that a folder or a pattern stands for."""

import glob
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from farr.data.files.options import reading
from farr.errors import FarrError

MAX_PARTS = 200_000
_BESIDE_DATA = re.compile(
    r"(?i)(readme|licen[cs]e)\b.*|.*\.(md|json|crc|log|pdf|html?|ya?ml|docx?)"
)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def part_files(path: Path) -> list[Path]:
    """In the order of their numbers. Anything that could be data counts, so that none is missed."""
    is_folder = path.is_dir()
    matches = [path] if is_folder else map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
    files: dict[Path, None] = {}
    with reading(path):
        for match in matches:
            for file in _within(match) if match.is_dir() else [match] * _may_be_data(match.name):
                files[file] = None
                if len(files) > MAX_PARTS:
                    raise FarrError(f"{path} has over {MAX_PARTS:,} files, which is the limit.")
    if not files:
        what = f"The folder {path} has no data files" if is_folder else f"No file matches {path}"
        raise FarrError(f"{what}. Check the name and the folder.")
    return sorted(files, key=_natural)


def _may_be_data(name: str) -> bool:
    return not name.startswith((".", "_", "~$")) and not _BESIDE_DATA.fullmatch(name)


def _within(folder: Path) -> Iterator[Path]:
    """An unreadable folder is an error here, where a glob would pass over it."""
    for path in folder.iterdir():
        if not path.is_dir():
            yield from [path] * _may_be_data(path.name)
        elif "=" in path.name or _may_be_data(path.name):
            yield from _within(path)


def _natural(path: Path) -> list[tuple[int, str]]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [
        (len(piece.lstrip("0")), piece.lstrip("0")) if i % 2 else (0, piece)
        for i, piece in enumerate(pieces)
    ]


def partition_values(file: Path, root: Path) -> dict[str, str | None]:
    """Hive keeps a column in the names of folders, as in year=2020/part-1.parquet."""
    fixed = itertools.takewhile(lambda name: not any(sign in name for sign in "*?["), root.parts)
    folders = file.parts[len(root.parts if root.is_dir() else list(fixed)) : -1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder[1:])
    return {
        unquote(name): None if text in ("", _NO_VALUE) else unquote(text) for name, text in pairs
    }
