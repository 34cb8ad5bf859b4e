"""Running one function over many blocks, with results in a fixed order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from farr.core.forks import check_not_forked

T = TypeVar("T")
R = TypeVar("R")

# Past this, threads wait on each other for the interpreter and for memory.
MAX_THREADS = 8
AHEAD = 3  # results for each thread that may wait their turn, which bounds memory


class Abandoned(BaseException):
    """Nobody waits for this work any more. Like KeyboardInterrupt, it is not an error to handle."""


def thread_count() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_THREADS)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def keep_freed_memory() -> None:
    # glibc hands freed memory back, to be faulted in again by the next block, unless it has seen
    # a larger allocation freed (M_MMAP_THRESHOLD in mallopt(3)). This one is never touched.
    np.empty(31 * 2**20, np.uint8)


@cache
def _pool(threads: int, process: int) -> Any:
    """Kept, since new threads must fault in new memory. A forked process gets its own."""
    from concurrent.futures import ThreadPoolExecutor

    keep_freed_memory()
    return ThreadPoolExecutor(threads, "farr", setattr, (_worker, "is_busy", True))


class _SerialBlas:
    """Holds BLAS to one thread for as long as any pass runs, so that cores are not shared twice."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._passes = 0
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._passes:
                self._limit = _blas().limit(limits=1)
            self._passes += 1
        try:
            yield
        finally:
            with self._lock:
                self._passes -= 1
                if not self._passes:
                    self._limit.restore_original_limits()


_serial_blas = _SerialBlas()


_worker = threading.local()


@contextmanager
def as_worker() -> Iterator[None]:
    """Within this, work is not handed out again: a pool that waits on itself never finishes."""
    _worker.is_busy = True
    try:
        with _serial_blas():
            yield
    finally:
        _worker.is_busy = False


def stop_if_abandoned() -> None:
    """For long tasks, which a user who cancels, or presses Ctrl-C, would otherwise wait for."""
    for event in getattr(_worker, "abandoned", ()):
        if event.is_set():
            raise Abandoned


@contextmanager
def abandoned_by(event: threading.Event) -> Iterator[None]:
    """Work in this thread, and whatever it hands out, raises `Abandoned` once the event is set."""
    _worker.abandoned = (event,)
    try:
        yield
    finally:
        _worker.abandoned = ()


def in_order(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`function` of each item. One item needs no pool; an error cancels what has not started."""
    check_not_forked()
    stop_if_abandoned()
    if len(items) <= 1 or getattr(_worker, "is_busy", False):
        yield from map(function, items)
        return
    threads = thread_count()
    pool = _pool(threads, os.getpid())
    abandoned = threading.Event()
    events = (abandoned, *getattr(_worker, "abandoned", ()))

    def run(item: T) -> R:
        _worker.abandoned = events
        stop_if_abandoned()
        return function(item)

    tasks = (pool.submit(run, item) for item in items)
    with _serial_blas():
        waiting = deque(islice(tasks, AHEAD * threads))
        try:
            while waiting:
                waiting.extend(islice(tasks, 1))
                yield waiting.popleft().result()
        finally:
            abandoned.set()
            for task in waiting:
                task.cancel()
