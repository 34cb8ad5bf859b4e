"""Room for what was costly to parse: some memory, and then a temporary file."""

import tempfile
import threading
import weakref
from contextlib import suppress
from io import BufferedRandom
from typing import Any, NamedTuple

import numpy as np

from farr.core.errors import FarrError
from farr.core.tuning import tuning
from farr.data.columns import Array


class Scratch:
    """The file has no name, so nothing is left behind however the process ends."""

    def __init__(self) -> None:
        self.lock, self.size = threading.RLock(), 0  # of the file
        self._memory_left = tuning.scratch_memory_bytes
        self._file: BufferedRandom | None = None

    def keep(self, values: Array) -> "Array | Spilled":
        with self.lock:
            if values.nbytes <= self._memory_left:
                self._memory_left -= values.nbytes
                return values
        start = self.append(np.ascontiguousarray(values).data)
        return Spilled(self, start, values.dtype, len(values))

    def append(self, content: bytes | memoryview) -> int:
        with self.lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="farr-")  # noqa: SIM115
                    weakref.finalize(self, _discard, self._file)
                start = self._file.seek(self.size)
                self.size += self._file.write(content)
                self._file.flush()
            except OSError as error:
                raise FarrError(
                    f"The parsed data cannot be kept in {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with more room, or save the data as Parquet."
                ) from None
        return start

    def read_into(self, start: int, buffer: Any) -> None:
        assert self._file is not None
        with self.lock:
            self._file.seek(start)
            self._file.readinto(buffer)


def _discard(file: BufferedRandom) -> None:
    with suppress(OSError):  # closing tries again to write what a full disk refused
        file.close()


class Spilled(NamedTuple):
    scratch: Scratch
    start: int
    dtype: np.dtype[Any]
    length: int

    def fetch(self) -> Array:
        self.scratch.read_into(self.start, values := np.empty(self.length, self.dtype))
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.fetch(),)
