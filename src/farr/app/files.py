"""The data that the user gave to the page. Nothing else on the disk can be read through it."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from secrets import token_hex
from tempfile import gettempdir
from typing import IO, Any
from weakref import finalize

from farr.core.errors import FarrError
from farr.data.codes.declared import with_real
from farr.data.files.opening import File, FileSource
from farr.data.files.options import UPLOADS
from farr.data.reading import scan
from farr.data.sources import Source, root_and_wrappers
from farr.data.table import Loaded, Streamed

_LONGEST_NAME = 200  # bytes


class HeldFile(FileSource):
    """A file whose columns are in memory, so that it is parsed once and need not still exist."""

    def __init__(self, source: Source) -> None:
        file = root_and_wrappers(source)[0]
        assert isinstance(file, FileSource)
        super().__init__(file.path, file.format, file.options)
        self.labels = file.labels
        self.names = [name for name, times in Counter(file.names).items() if times == 1]
        if len(self.names) < len(file.names):
            repeated = next(name for name in file.names if name not in self.names)
            raise FarrError(f"Two columns are called {repeated}. Rename one, and save the file.")
        columns = (c.whole() if isinstance(c, Streamed) else c for c in source.load(self.names))
        self.columns = dict(zip(self.names, columns, strict=True))

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        return [self.columns[name] for name in names]


@dataclass(frozen=True, eq=False)
class GivenFile:
    """An example, a path from the command line, or an upload.

    An upload's bytes are in a temporary file with no name, which the system removes however the
    program ends. Readers need a name, so a copy has one for as long as it takes to read.
    """

    name: str
    content: str | Path | IO[bytes]
    folder: Path = field(default_factory=lambda: Path(gettempdir(), UPLOADS + token_hex(12)))

    @classmethod
    def at(cls, location: str | Path) -> "GivenFile":
        return cls(location if isinstance(location, str) else location.name, location)

    @classmethod
    def uploaded(cls, name: str, content: IO[bytes]) -> "GivenFile":
        is_plain = name.isprintable() and PureWindowsPath(name).name == name and ":" not in name
        if not (is_plain and name.strip(". ") and len(name.encode()) <= _LONGEST_NAME):
            content.close()
            raise FarrError("Give the file a shorter, plainer name, and try again.")
        finalize(file := cls(name, content), content.close)
        return file

    @property
    def is_example(self) -> bool:
        return isinstance(self.content, str)

    def open(self, reading: Mapping[str, Any]) -> Source:
        options = {name: value for name, value in reading.items() if name != "real"}
        if isinstance(self.content, str | Path):
            source = scan(self.content, **options)
            if isinstance(root_and_wrappers(source)[0], File):  # a larger one is streamed
                source = HeldFile(source)
        else:
            with self.on_disk() as path:
                source = HeldFile(scan(path, **options))
        return with_real(source, reading.get("real"))

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """Within this, an upload has its name, in a private folder that is the same each time."""
        if isinstance(self.content, str | Path):
            yield Path(self.content)
            return
        self.folder.mkdir(0o700)
        try:
            self.content.seek(0)
            with (self.folder / self.name).open("wb") as copy:
                shutil.copyfileobj(self.content, copy)
            yield self.folder / self.name
        finally:
            shutil.rmtree(self.folder)
