"""The bytes of a text file: unpacked, and in UTF-8."""

import codecs
import mmap
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from farr.core.errors import FarrError, listing
from farr.core.messages import Offers, Option
from farr.data.files.options import NARROW_ENCODINGS, named, not_decodable, reading

# Tables compress about tenfold. A file that unpacks past both limits is refused, to save memory.
MAX_COMPRESSION = 200
ALWAYS_UNPACKED = 2**28
MAX_UNPACKED = 2**33
USUAL_COMPRESSION = 5  # to estimate a compressed file's size
COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")


def unpacking_limit(path: Path, most: int = MAX_UNPACKED) -> int:
    return min(most, max(ALWAYS_UNPACKED, MAX_COMPRESSION * path.stat().st_size))


def too_large(path: Path, limit: int) -> FarrError:
    return FarrError(
        f"{named(path)} unpacks to more than {limit // 2**20:,} MB, which is the limit for a "
        "file of its "
        "kind and size. Save it as plain CSV or Parquet."
    )


def utf8_bytes(path: Path, encoding: str | None) -> bytes | mmap.mmap:
    """A plain file in UTF-8 is only mapped into memory. Whoever decodes it checks it."""
    if path.suffix.lower() in COMPRESSED:
        content: bytes | mmap.mmap = b"".join(unpacking(path))
    else:
        with reading(path), path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return content if encoding is None else decoded(content, path, encoding).encode()


def decoded(
    content: bytes | mmap.mmap, path: Path, encoding: str | None = None, lines_left_out: int = 0
) -> str:
    try:
        return str(content, encoding or "utf-8-sig")
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        line = content[:start].count(b"\n") + 1 + lines_left_out
        choices = possible_encodings(content, start)
        raise not_decodable(path, encoding, f" (see line {line})", choices) from None
    except (LookupError, TypeError):
        raise FarrError(
            f"There is no encoding {encoding!r}. Try cp1252, cp949 or utf-16.",
            Offers(Option("encoding", choices=possible_encodings(content))),
        ) from None


def possible_encodings(content: bytes | mmap.mmap, start: int = 0) -> list[str]:
    """The common encodings in which the megabyte from the line at `start` is text."""

    def is_text(sample: bytes, encoding: str) -> bool:
        try:
            return "\0" not in codecs.getincrementaldecoder(encoding)().decode(sample)
        except UnicodeError:
            return False

    if b"\0" in (head := content[: 2**12]):
        is_marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        wide = ["utf-16"] if is_marked else ["utf-16-le", "utf-16-be"]
        return [
            name for name in wide if is_text(head, name) and "\n" in head.decode(name, "ignore")
        ]
    sample = content[(first := content.rfind(b"\n", 0, start) + 1) : first + 2**20]
    return [name for name in NARROW_ENCODINGS if is_text(sample, name)]


def unpacking(path: Path, most: int = MAX_UNPACKED) -> Iterator[bytes]:
    import bz2
    import gzip
    import lzma
    import zipfile
    import zlib

    faults = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
    with reading(path, *faults), ExitStack() as stack:
        suffix, limit = path.suffix.lower(), unpacking_limit(path, most)
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            stream: IO[bytes] | Any = archive.open(_only_member(archive.namelist(), path))
        elif suffix == ".zst":
            import pyarrow

            stream = pyarrow.input_stream(path, compression="zstd")
        else:
            stream = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[suffix].open(path)
        stack.callback(stream.close)
        size = 0
        while piece := stream.read(2**24):
            if (size := size + len(piece)) > limit:
                raise too_large(path, limit)
            yield piece


def _only_member(names: list[str], path: Path) -> str:
    files = [name for name in names if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(files) != 1:
        raise FarrError(
            f"{named(path)} holds {listing(files) or 'nothing'}. Unpack it, and name one file."
        )
    return files[0]
