"""Where a long text file can be cut: between lines, and never inside quotes."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from farr.data.files.regular import CHUNK
from farr.data.streams.runners import Runner
from farr.data.streams.text.content import Content

LONGEST_FIELD = 2**18


class QuoteScan(NamedTuple):
    """The number of some whole lines, and what their quotes do to a field that is open before."""

    lines: int
    closes: bool  # they have a quote after which no field is open
    flips: bool  # after the last such, an odd number of quotes each open a field or close one

    def leave_open(self, was_open: bool) -> bool:
        return (was_open and not self.closes) != self.flips


def scan_quotes(text: bytes, sep: str) -> QuoteScan:
    """Only a quote at the start of a field can open it. Any other closes it or is an inch sign."""
    if b'"' not in text:
        return QuoteScan(_count_lines(text), False, False)
    data = np.frombuffer(b"\n" + text, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    runs = np.flatnonzero(np.diff(quotes, prepend=-1) > 1)
    flips, closes = False, False
    for place in quotes[runs[np.diff(runs, append=len(quotes)) % 2 == 1]][::-1]:  # "" is a letter
        before = place - 1
        while data[before] == ord(" ") != ord(sep):
            before -= 1
        if closes := chr(data[before]) not in (sep, "\n", "\r"):
            break
        flips = not flips
    return QuoteScan(_count_lines(text), closes, flips)


def _count_lines(text: bytes) -> int:
    """Several times faster than `bytes.count`."""
    data = np.frombuffer(text, np.uint8)
    chunks = (data[start : start + CHUNK] for start in range(0, len(data), CHUNK))
    return sum(int(np.count_nonzero(chunk == ord("\n"))) for chunk in chunks)


def lines_until_closed(text: bytes, sep: str, is_open: bool) -> bytes:
    """The first lines, up to one that ends outside quotes; nothing if none does."""
    taken = 0
    for line in text.split(b"\n")[:-1]:
        taken += len(line) + 1
        if not (is_open := scan_quotes(line, sep).leave_open(is_open)):
            return text[:taken]
    return b""


def _scan(content: Content, sep: str, ends: tuple[int, int]) -> QuoteScan:
    return scan_quotes(content.read(*ends), sep)


def stretches(
    content: Content, start: int, size: int, sep: str, runner: Runner
) -> Iterator[tuple[range, int]]:
    """Spans of whole rows of about `size` bytes, each with the lines between `start` and it."""
    number = max(1, (content.size - start) // size)
    places = (start + (content.size - start) * i // number for i in range(1, number))
    pairs = list(pairwise(sorted({start, content.size, *map(content.line_after, places)})))
    found = list(runner.map(partial(_scan, content, sep), pairs))
    first, lines, is_open = 0, 0, False
    for (_, end), scan in zip(pairs, found, strict=True):
        lines, is_open = lines + scan.lines, scan.leave_open(is_open)
        ahead = content.read(end, end + min(size, LONGEST_FIELD) * is_open)
        rest = lines_until_closed(ahead, sep, is_open)
        if (stop := end + len(rest)) > start:
            yield range(start, stop), first
            start, first = stop, lines + rest.count(b"\n")
