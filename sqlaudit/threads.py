"""Threads for work in NumPy and Arrow, which let go of Python's lock while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_THREADS = 2  # more would only wait for that lock
_AHEAD = 12  # items that wait, so that the threads have work while the next are read

Item = TypeVar("Item")
Made = TypeVar("Made")


def in_background(function: Callable[[Item], Made], item: Item) -> Future[Made]:
    """For work that needs no engine, while this thread waits for one."""
    pool = ThreadPoolExecutor(1, "sqlaudit")
    future = pool.submit(function, item)
    pool.shutdown(wait=False)
    return future


def threaded_map(function: Callable[[Item], Made], items: Iterable[Item]) -> Iterator[Made]:
    """As `map`. The calling thread reads the items, a few ahead of the results that it takes."""
    pool = ThreadPoolExecutor(_THREADS, "sqlaudit")
    started: deque[Future[Made]] = deque()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            while started and (started[0].done() or len(started) > _AHEAD):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
