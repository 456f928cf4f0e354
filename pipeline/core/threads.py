"""For work that releases the GIL, as decoding, OpenCV and POT's solver do."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MOST_THREADS = 8


def in_threads(work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """In the order of the items."""
    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as pool:
        yield from pool.map(work, items)


def one_ahead(work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """The next answer is worked out while the caller uses this one, so that a network need not wait for its files."""
    with ThreadPoolExecutor(1) as pool:
        waiting: Future[Answer] | None = None
        for item in items:
            ready, waiting = waiting, pool.submit(work, item)
            if ready:
                yield ready.result()
        if waiting:
            yield waiting.result()
