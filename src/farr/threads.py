"""Running one function over many blocks, with results in a fixed order."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

# Past this, threads wait on each other for the interpreter and for memory.
MAX_THREADS = 8


def thread_count() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_THREADS)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int, process: int) -> Any:
    """Kept, since new threads must fault in new memory. A forked process gets its own."""
    from concurrent.futures import ThreadPoolExecutor

    # glibc hands freed memory back, to be faulted in again by the next block, unless it has seen
    # a larger allocation freed (M_MMAP_THRESHOLD in mallopt(3)). This one is never touched.
    np.empty(31 * 2**20, np.uint8)
    return ThreadPoolExecutor(threads, "farr")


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


def in_order(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`function` of each item. One item needs no pool; an error cancels what has not started."""
    if len(items) == 1:
        yield function(items[0])
        return
    with _serial_blas():
        yield from _pool(thread_count(), os.getpid()).map(function, items)
