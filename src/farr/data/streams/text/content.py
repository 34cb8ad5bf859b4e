"""The bytes of a long text file, to be read from any place."""

import codecs
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from farr.data.files.options import Stamp, not_decodable, reading
from farr.data.files.text import COMPRESSED, decoded, unpacking
from farr.data.streams.scratch import Scratch

_HEAD_BYTES = 2**16


def needs_copy(stamp: Stamp, encoding: str | None) -> bool:
    """Whether its lines cannot be found in the file as it is stored."""
    return stamp.path.suffix.lower() in COMPRESSED or _is_wide(stamp, encoding)


def _is_wide(stamp: Stamp, encoding: str | None) -> bool:
    """Whether a quote or a line end takes several bytes, as in UTF-16."""
    decoded(bytes(4), stamp.path, encoding)  # refuses an unknown encoding
    return b'"\n'.decode(encoding or "utf-8", "replace") != '"\n'


class Content:
    """A file that is compressed, or in UTF-16, is first copied out to `scratch`."""

    def __init__(self, stamp: Stamp, encoding: str | None, scratch: Scratch) -> None:
        self.stamp, self._scratch, self._is_copied = stamp, scratch, needs_copy(stamp, encoding)
        self._wide = encoding if _is_wide(stamp, encoding) else None
        self.encoding = None if self._wide else encoding  # of what `read` gives
        self.size = len(self._copy) if self._is_copied else stamp.size
        head = self._stored(0, _HEAD_BYTES)
        self._has_mac_line_ends = b"\r" in head and b"\n" not in head

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in self.__dict__.items() if k not in ("_copy", "_scratch")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _scratch=Scratch())

    @cached_property
    def _copy(self) -> range:
        """Its place in the scratch space."""
        decoder = self._wide and codecs.getincrementaldecoder(self._wide)()
        with self._scratch.lock:  # so that the copy is in one run
            start = self._scratch.size
            try:
                for chunk in self._chunks():
                    self._scratch.append(
                        decoder.decode(chunk, not chunk).encode() if decoder else chunk
                    )
            except UnicodeError:
                raise not_decodable(self.stamp.path, self._wide, choices=()) from None
            return range(start, self._scratch.size)

    def _chunks(self) -> Iterator[bytes]:
        if (path := self.stamp.path).suffix.lower() in COMPRESSED:
            yield from unpacking(path, most=2**62)
        else:
            with reading(path), path.open("rb") as file:
                yield from iter(partial(file.read, 2**24), b"")
        yield b""

    def _stored(self, start: int, stop: int) -> bytes:
        size = max(0, min(stop, self.size) - start)
        if self._is_copied:
            self._scratch.read_into(self._copy.start + start, content := bytearray(size))
            return bytes(content)
        with reading(self.stamp.path), self.stamp.path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def read(self, start: int, stop: int) -> bytes:
        content = self._stored(start, stop)
        return content.replace(b"\r", b"\n") if self._has_mac_line_ends else content

    def line_after(self, place: int) -> int:
        while place < self.size and b"\n" not in (ahead := self.read(place, place + 4096)):
            place += len(ahead) or self.size
        return place + ahead.index(b"\n") + 1 if place < self.size else self.size
