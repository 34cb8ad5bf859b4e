"""One thread does all the work, in the order asked, so the server stays free to cancel it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from farr.core.errors import quietly
from farr.core.threads import Abandoned, abandoned_by, stop_if_abandoned
from farr.display.progress import listener

T = TypeVar("T")


class Progress(NamedTuple):
    description: str = ""
    done: int = 0
    total: int = 0


class Cancelled(Exception):
    pass


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "farr-page")
        self._cancelled = threading.Event()
        self.progress = Progress()

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._do, work, self._cancelled))

    def start(self, work: Callable[[], object]) -> None:
        """Work that nobody waits for."""
        self._thread.submit(self._do, work, self._cancelled)

    def cancel(self) -> None:
        """All that has been asked for so far."""
        self._cancelled.set()
        self._cancelled = threading.Event()

    def _do(self, work: Callable[[], T], cancelled: threading.Event) -> T:
        listener.set(lambda *progress: setattr(self, "progress", Progress(*progress)))
        try:
            with abandoned_by(cancelled), quietly():
                stop_if_abandoned()
                return work()
        except Abandoned:
            raise Cancelled from None
        finally:
            self.progress = Progress()
