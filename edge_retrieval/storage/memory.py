"""The memory budget: what `--memory` promises, and what the engines aim at without it."""

import ctypes
import math
import mmap
import os
from dataclasses import dataclass

from edge_retrieval.errors import BudgetError, InputError

MB = 1 << 20
DEFAULT_MB = 128
# Of the default budget, what is left beside the interpreter, the libraries and a pack's tables.
DEFAULT_ROOM = 68 * MB
# Kept back for what nobody counts: small temporaries, and library code that is paged in on first use.
MARGIN = 3 * MB
# From glibc's malloc.h.
M_ARENA_MAX = -8


def physical_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as statm:
        return int(statm.read().split()[1]) * mmap.PAGESIZE


def return_freed_memory() -> None:
    """glibc keeps freed memory for reuse, and it counts as resident until it is handed back."""
    ctypes.CDLL(None).malloc_trim(0)


def use_one_heap() -> None:
    """glibc gives each thread a heap of its own, whose freed memory `return_freed_memory` cannot reach."""
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


@dataclass(frozen=True)
class Budget:
    """A bound on the resident size of the whole process. With `mb=None` there is an aim, and nothing is refused."""

    mb: float | None = None

    def __post_init__(self) -> None:
        if self.mb is not None and not 0 < self.mb < math.inf:
            raise InputError(f"the memory budget must be a positive number of megabytes, not {self.mb}")

    def room(self) -> int:
        """Bytes that may still be taken. Without a bound it is constant, so a large host program costs no accuracy."""
        return DEFAULT_ROOM if self.mb is None else int(self.mb * MB) - MARGIN - resident_bytes()

    def fits(self, more_bytes: int) -> bool:
        if self.mb is not None and more_bytes > self.room():
            return_freed_memory()
        return more_bytes <= self.room()

    def require(self, more_bytes: int, job: str) -> None:
        """Refuse a job that would break the promise, before it allocates."""
        if self.mb is not None and not self.fits(more_bytes):
            # Rounded up with some slack, because the next run's resident size differs a little.
            enough = math.ceil((resident_bytes() + MARGIN + more_bytes) / MB / 8 + 0.5) * 8
            raise BudgetError(f"{job} does not fit in {self.mb:g} MB; --memory {enough} would do")
