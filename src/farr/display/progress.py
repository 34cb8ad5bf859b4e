"""A progress bar on standard error, only where a person is watching."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

from farr.core.threads import stop_if_abandoned
from farr.core.tuning import tuning
from farr.display.page import cell_width

T = TypeVar("T")

BAR_WIDTH = 30
# In place of the bar, this is told the work's description, the items done and their total.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def steps(total: int, description: str) -> Iterator[int]:
    return watched(range(total), total, description)


def watched(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """The items, with a bar that is rubbed out at the end."""
    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    started = drawn = monotonic()
    width, tell = 0, listener.get()
    try:
        for done, item in enumerate(items):
            stop_if_abandoned()
            now = monotonic()
            if tell:
                tell(description, done, total)
            elif is_watched and done and now - drawn >= tuning.progress_wait_seconds:
                left = (now - started) * (total - done) / done
                words = f"{description}: {done} of {total}, about {left:.0f} s left"
                drawn, width = now, max(width, cell_width(words))
                _overwrite(f"{_bar(done, total)} {words:<{width}}")
            yield item
    finally:
        if width:
            _overwrite(" " * (BAR_WIDTH + 1 + width) + "\r")


def _bar(done: int, total: int) -> str:
    from rich.console import Console
    from rich.progress_bar import ProgressBar

    console = Console(stderr=True, force_jupyter=False)
    with console.capture() as capture:
        console.print(ProgressBar(total, done, width=BAR_WIDTH), end="")
    bar = capture.get()
    return bar.ljust(BAR_WIDTH)  # without colour, Rich draws only the finished part


def _overwrite(line: str) -> None:
    # A notebook obeys a carriage return, while Rich's live display needs widgets there.
    print(f"\r{line}", end="", file=sys.stderr, flush=True)
