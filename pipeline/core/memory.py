"""What glibc does with freed memory."""

import ctypes
import platform


def reuse_freed_memory() -> None:
    """glibc maps and unmaps every large tensor anew, and the page faults take up to a third of a training step.

    With one arena, what a thread has freed serves the others too. This is a setting of the whole process, so it is
    for the command and its workers to make, and never for a library.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(arena_max, 1)


def release_freed_memory() -> None:
    """Between stages: the next seldom fits the freed blocks, and DuckDB's and Arrow's allocators cannot reuse them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
