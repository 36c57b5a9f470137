"""Make room under a tight memory budget."""

import ctypes
import mmap
import re
from pathlib import Path

_SHARED_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) r--s .* /", re.MULTILINE)
_CODE_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) r-xp .*\.so[.\d]*$", re.MULTILINE)
# A read-only mapping of a library, none of whose pages has been written to.
_CLEAN_MAPPING = re.compile(
    r"^([0-9a-f]+)-([0-9a-f]+) r-[x-]p .*\.so[.\d]*\n"
    r"(?:(?!Anonymous:).*\n)*Anonymous: +0 kB\n"
    r"(?:(?!Swap:).*\n)*Swap: +0 kB",
    re.MULTILINE,
)


def release_pack_pages() -> None:
    """Unmap the pages of every open pack, whichever engine holds it. They come back when they are read."""
    _release(_SHARED_MAPPING, "maps")


def release_library_pages(code_only: bool = False) -> None:
    """Unmap the libraries' clean pages, as the system would when short of memory; those in use come back.

    Loading OpenCV and numpy touches a dozen megabytes of code that never runs again. Where another thread may be
    loading a library, use `code_only`: its data looks read-only for a moment before it is written.
    """
    _release(*((_CODE_MAPPING, "maps") if code_only else (_CLEAN_MAPPING, "smaps")))


def _release(pattern: re.Pattern[str], listing: str) -> None:
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    for start, end in pattern.findall(Path("/proc/self", listing).read_text(errors="replace")):
        madvise(int(start, 16), int(end, 16) - int(start, 16), mmap.MADV_DONTNEED)
