"""Keep a process that runs for months as small as one that has just started."""

import ctypes

from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.memory import MB, resident_bytes, return_freed_memory

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
# A block this large goes back to the system when it is freed. Smaller ones are reused, which saves page faults.
OWN_MAPPING_BYTES, SPARE_HEAP_BYTES = 2 * MB, 8 * MB
# Above this, a job is followed by tidying. It is what following a camera takes, so frames cost no tidying.
TIDY_ABOVE_BYTES = 110 * MB


def tune_allocator() -> None:
    """By default glibc gives each thread its own heap, and after one large picture keeps blocks of that size."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_ARENA_MAX, 1)
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES)
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP_BYTES)


def shrink(packs: list[PackReader]) -> None:
    """Hand back freed memory, and the packs' mapped pages. The system still caches those, so they return cheaply."""
    for pack in packs:
        pack.release()
    return_freed_memory()


def is_swollen() -> bool:
    return resident_bytes() > TIDY_ABOVE_BYTES
