"""For work that releases the GIL, as decoding, OpenCV and POT's solver do."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MOST_THREADS = 8
AHEAD_FOR_EACH_THREAD = 16

_this_thread = threading.local()


def thread_count() -> int:
    return min(MOST_THREADS, os.cpu_count() or 1)


def in_threads(work: Callable[[Item], Answer], items: Iterable[Item], ahead: int | None = None) -> Iterator[Answer]:
    """In the order of the items, of which at most `ahead` are begun before the caller has taken their answers.

    Called from within `work`, it starts no more threads, since every core has one.
    """
    if getattr(_this_thread, "is_worker", False):
        yield from map(work, items)
        return
    ahead, waiting = ahead or AHEAD_FOR_EACH_THREAD * thread_count(), deque[Future[Answer]]()
    pool = ThreadPoolExecutor(thread_count(), initializer=setattr, initargs=(_this_thread, "is_worker", True))
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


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
