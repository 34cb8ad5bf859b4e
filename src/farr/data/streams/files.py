"""Files as one source, whose columns stay in pieces."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from farr.core.errors import FarrError
from farr.data.files.opening import COLUMNAR, FileFormat, FileSource, allow_options, format_of_file
from farr.data.files.options import NoRowsError, ReadOptions, Stamp, no_rows
from farr.data.streams.columnar import columnar_parts
from farr.data.streams.listing import part_files, partition_values
from farr.data.streams.pieces import DataPart, match_names
from farr.data.streams.runners import THREADS, Runner
from farr.data.streams.scratch import Scratch
from farr.data.streams.store import Store
from farr.data.streams.table import StoredColumn
from farr.data.streams.text.parsed import FileHead, ParsedPart, head_of, parsed_parts
from farr.data.table import Loaded


class Files(FileSource):
    """One large file, or the parts in a folder or under a pattern."""

    def __init__(
        self, path: Path, file_format: FileFormat, options: ReadOptions, runner: Runner = THREADS
    ) -> None:
        super().__init__(path, file_format, options)
        self.runner, is_many = runner, file_format == "parts"
        self.files = part_files(path) if is_many else [path]
        stamps = [Stamp.of(file) for file in self.files]
        if empty := [stamp.path for stamp in stamps if not stamp.size]:
            raise FarrError(f"{empty[0]} is empty. Export it again, or move it out.")
        self._part_format = _common_format(self.files) if is_many else file_format
        runner.require_files(stamps)
        given = [partition_values(file, path) if is_many else {} for file in self.files]
        plan = self._columnar if self._part_format in COLUMNAR else self._parsed
        self.parts, head = plan(stamps, given)
        self.partition_columns = [name for name in given[0] if name not in head.names]
        self.names = [*head.names, *self.partition_columns]
        self.labels, self._conventions = head.labels, head.conventions

    def _columnar(
        self, stamps: Sequence[Stamp], given: Sequence[Mapping[str, str | None]]
    ) -> tuple[list[DataPart], FileHead]:
        allow_options(stamps[0].path, self.options, "na")
        each = [
            columnar_parts(stamp, self.options, self._part_format == "parquet", keys)
            for stamp, keys in zip(stamps, given, strict=True)
        ]
        first, parts = each[0][0], list[DataPart]()
        expected = [*first.file.names, *first.given]
        for file_parts in each:
            one = file_parts[0]
            spelling = match_names(one.stamp.path, [*one.file.names, *one.given], expected)
            parts += [replace(part, spelling=spelling) for part in file_parts if len(part.rows)]
        if not parts:
            raise no_rows(self.path)
        return parts, FileHead(first.file.names)

    def _parsed(
        self, stamps: Sequence[Stamp], given: Sequence[Mapping[str, str | None]]
    ) -> tuple[list[DataPart], FileHead]:
        scratch = Scratch()
        each = [
            parsed_parts(
                ParsedPart(stamp, self._part_format, self.options, keys), self.runner, scratch
            )
            for stamp, keys in zip(stamps, given, strict=True)
        ]
        for (first, *_), head in each:
            try:
                head = head or head_of(first)
            except NoRowsError:
                continue
            names = [*head.names, *first.given]
            return [replace(part, expected=names) for parts, _ in each for part in parts], head
        raise no_rows(self.path)

    def load(self, names: Sequence[str]) -> Sequence[Loaded]:
        missing = self.options.missing_words
        store = Store(
            self.parts, names, self.runner, self._conventions, self.partition_columns, missing
        )
        return [StoredColumn(store, name) for name in names]


def _common_format(files: Sequence[Path]) -> FileFormat:
    def kind(file: Path) -> tuple[FileFormat, str]:
        name = format_of_file(file)
        return name, "" if name in ("text", *COLUMNAR) else file.suffix.lower()

    first = kind(files[0])
    if odd := next((file for file in files[1:] if kind(file) != first), None):
        raise FarrError(
            f"{odd} is not the same kind of file as {files[0].name}. Move one kind out, or pick "
            f'one with a pattern, such as "{files[0].parent / "*"}{files[0].suffix}".'
        )
    return first[0]
