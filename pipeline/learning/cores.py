"""Share a processor's cores out between batches. A batch on each core is faster than every core on one batch."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch

from pipeline.core.threads import Answer, Item, in_threads, is_worker, thread_count
from pipeline.learning.compute import Compute

MOST_AT_ONCE = 4  # Each may hold a batch of decoded photographs.


def batches_at_once(compute: Compute) -> int:
    if compute.device.type != "cpu" or is_worker():
        return 1
    return min(MOST_AT_ONCE, thread_count(), torch.get_num_threads())


def on_each_core(work: Callable[[Item], Answer], items: Iterable[Item], compute: Compute) -> Iterator[Answer]:
    """In the order of the items. `work` runs in other threads, so it must enter inference mode and autocast itself."""
    at_once, threads = batches_at_once(compute), torch.get_num_threads()
    if at_once == 1:
        yield from map(work, items)
        return

    def with_its_share(item: Item) -> Answer:
        if torch.get_num_threads() != threads // at_once:
            torch.set_num_threads(threads // at_once)
        return work(item)

    try:
        yield from in_threads(with_its_share, items, ahead=MOST_AT_ONCE)
    finally:
        torch.set_num_threads(threads)  # The number is each thread's own, but new threads start with the last one set.


@contextmanager
def half_of_the_cores() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // 2))
    try:
        yield
    finally:
        torch.set_num_threads(threads)
