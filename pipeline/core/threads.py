"""For work that releases the GIL, as decoding, OpenCV and POT's solver do."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MOST_THREADS = 8
AHEAD_FOR_EACH_THREAD = 16

_this_thread = threading.local()


def thread_count() -> int:
    return min(MOST_THREADS, os.cpu_count() or 1)


def is_worker() -> bool:
    """Whether this thread is one of several that share the cores between them."""
    return getattr(_this_thread, "is_worker", False)


def in_threads(work: Callable[[Item], Answer], items: Iterable[Item], ahead: int | None = None) -> Iterator[Answer]:
    """In the order of the items, of which at most `ahead` are begun before the caller has taken their answers.

    Called from within `work`, it starts no more threads, since every core has one.
    """
    if is_worker():
        yield from map(work, items)
        return
    ahead, waiting = ahead or AHEAD_FOR_EACH_THREAD * thread_count(), deque[Future[Answer]]()
    pool = ThreadPoolExecutor(thread_count(), initializer=setattr, initargs=(_this_thread, "is_worker", True))
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= ahead:
                yield _answer(waiting.popleft())
        while waiting:
            yield _answer(waiting.popleft())
    finally:
        pool.shutdown(cancel_futures=True)


def _answer(future: Future[Answer]) -> Answer:
    if (stop := getattr(_this_thread, "stop", None)) and stop.is_set():
        raise CancelledError
    return future.result()


@contextmanager
def in_background(work: Callable[[], object]) -> Iterator[Callable[[], None]]:
    """For work that only fills a cache ahead of need: its answer and its errors are dropped.

    Yields a function that stops it at its next item for `in_threads`, and waits for that. So does leaving the block.
    """
    stop = threading.Event()
    pool = ThreadPoolExecutor(1, initializer=setattr, initargs=(_this_thread, "stop", stop))

    def halt() -> None:
        stop.set()
        pool.shutdown()

    try:
        pool.submit(work)
        yield halt
    finally:
        halt()


@contextmanager
def half_of_the_threads(**libraries: str) -> Iterator[None]:
    """For loaded libraries, as threadpoolctl selects them: no more threads than half of the cores."""
    selected = ThreadpoolController().select(**libraries)
    most = min([max(1, (os.cpu_count() or 1) // 2), *(library["num_threads"] for library in selected.info())])
    with selected.limit(limits=most):
        yield


@contextmanager
def share_cores_between_blas() -> Iterator[None]:
    """NumPy and SciPy each bring an OpenBLAS whose idle threads spin. L-BFGS calls them in turn, and so crawls."""
    with half_of_the_threads(prefix="libscipy_openblas"):
        yield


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
