"""A Dask cluster as a runner. Dask places the tasks, and runs again those of a lost worker."""

import io
import logging
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from farr.core.errors import FarrError
from farr.core.threads import as_worker
from farr.core.tuning import tuning
from farr.data.files.options import Stamp
from farr.data.streams.runners import THREADS
from farr.data.streams.table import StreamedTable
from farr.display.progress import watched

R = TypeVar("R")

# Enough tasks to keep every thread busy, yet few results wait on the client for their turn.
TASKS_FOR_A_THREAD = 4


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise FarrError('A cluster needs Dask. In a clone of Farr: pip install ".[dask]"') from None
    # Dask logs tracebacks of faults that it mends, or that reach the command as errors anyway.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise FarrError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None


class Cluster:
    def __init__(self, client: Any) -> None:
        dask = sys.modules.get("distributed")
        if dask is None or not isinstance(client, dask.Client):
            raise FarrError(f"client must be a distributed.Client, not {type(client).__name__}.")
        self.client = client
        if not self.is_running or not client.nthreads():
            raise FarrError(
                "The Dask client is closed or has no workers. Start some with `dask worker "
                "ADDRESS`, and wait for them with client.wait_for_workers(1)."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """A stored fit reads its data on the machine that opens it."""
        return _local, ()

    @property
    def is_running(self) -> bool:
        return bool(self.client.status == "running")

    def require_files(self, stamps: Sequence[Stamp]) -> None:
        with _explained():
            unseen = self.client.run(_unseen, [stamps[0], stamps[-1]], on_error="ignore")
        for worker, paths in unseen.items():
            if paths:
                raise FarrError(
                    f"The worker at {worker} does not see {paths[0]} as this machine does. Put "
                    "the data on a file system that all of them mount at the same path."
                )

    def _result(self, task: Any) -> Any:
        """Dask would wait for ever for a worker."""
        idle = 0
        while idle < tuning.seconds_without_workers:
            with suppress(TimeoutError):
                return task.result(timeout=1)
            if task.done():  # just now, or the TimeoutError is the task's own
                return task.result()
            idle = 0 if self.client.nthreads() else idle + 1
        raise FarrError(
            f"The cluster has had no workers for {idle} seconds. Start some with `dask worker "
            "ADDRESS`, and run again."
        )

    def _submitted(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        # As a task, and not scattered, the function can be made again if its worker is lost.
        packed = self.client.submit(bytes, _packed(function), pure=False)
        return (self.client.submit(_apply, packed, item, pure=False) for item in items)

    def map(self, function: Callable[[Any], R], items: Sequence[Any]) -> Iterator[R]:
        return watched(self._results(function, items), len(items), "On the cluster")

    def _results(self, function: Callable[[Any], R], items: Sequence[Any]) -> Iterator[R]:
        waiting: deque[Any] = deque()
        try:
            with _explained():
                ahead = TASKS_FOR_A_THREAD * max(1, sum(self.client.nthreads().values()))
                tasks = self._submitted(function, items)
                waiting.extend(islice(tasks, ahead))
                while waiting:
                    result = self._result(waiting[0])
                    waiting.popleft()
                    waiting.extend(islice(tasks, 1))
                    yield result
        finally:
            if waiting and self.is_running:
                self.client.cancel(list(waiting))

    def keep(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        with _explained():
            return list(self._submitted(function, items))


def _unseen(stamps: Sequence[Stamp]) -> list[Path]:
    return [stamp.path for stamp in stamps if not stamp.is_current]


def _local() -> Any:
    return THREADS


@contextmanager
def _explained() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise FarrError(
            "Several workers died on the same part of the data. Give them more memory."
        ) from None
    except (CancelledError, CommClosedError):
        raise FarrError("The connection to the cluster was lost. Connect and run again.") from None
    except MemoryError:
        raise FarrError("A worker ran out of memory. Give it more, or fewer threads.") from None
    except ModuleNotFoundError as error:
        raise FarrError(f"A worker lacks {error.name}. Install Farr on every worker.") from None


def _packed(function: Callable[[Any], Any]) -> bytes:
    """A function of blocks may refer to a whole fit. Its data stays behind."""
    from cloudpickle import Pickler

    class WithoutData(Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, StreamedTable):
                return value.reduce_without_rows()
            return super().reducer_override(value)

    WithoutData(content := io.BytesIO()).dump(function)
    return content.getvalue()


_unpacked = lru_cache(maxsize=2)(pickle.loads)


def _apply(packed: bytes, item: Any) -> Any:
    with as_worker():
        return _unpacked(packed)(item)
