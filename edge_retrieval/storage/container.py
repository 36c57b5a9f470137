"""Read a pack: named arrays whose bytes are checked against their checksums the first time that they are used."""

import json
import math
import mmap
import os
import stat
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from edge_retrieval.errors import PackError
from edge_retrieval.native import Array
from edge_retrieval.storage.layout import ALIGNMENT, BLOCK, DTYPES, HEADER, MAGIC, MAX_DIRECTORY_BYTES, VERSION

# Long reads go in pieces of this size, so that checking or copying a pack takes little memory.
CHUNK_BYTES = 1 << 20


class PackReader:
    """An open pack. Opening reads the header and the directory alone, and a later change to the path is not seen.

    Checksums catch damage, not malice: an engine still checks the offsets that its kernels follow.
    """

    def __init__(self, path: str | os.PathLike[str], kind: str | None = None) -> None:
        self.path = Path(path)
        try:
            self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise PackError(f"{path}: {error.strerror}") from None
        self.close = weakref.finalize(self, os.close, self._fd)
        self._status = os.fstat(self._fd)
        if not stat.S_ISREG(self._status.st_mode):
            raise PackError(f"{path}: is {'a folder' if stat.S_ISDIR(self._status.st_mode) else 'no file'}, not a pack")
        self.size = self._status.st_size
        self._map: mmap.mmap | None = None
        try:
            directory = self._read_directory()
            self.kind: str = directory["kind"]
            self.meta: dict[str, Any] = dict(directory["meta"])
            self.arrays = {name: StoredArray(self, name, **entry) for name, entry in directory["arrays"].items()}
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
            raise self.damaged("its directory makes no sense") from None
        if kind is not None and self.kind != kind:
            raise PackError(f"{path}: is a {self.kind} pack, and this needs a {kind} pack")
        # Zeroed pages cost nothing until they are touched.
        self._verified = np.zeros(self.body_end // BLOCK, bool)

    def __enter__(self) -> "PackReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_directory(self) -> Any:
        header = os.pread(self._fd, HEADER.size + 4, 0)
        if not header.startswith(MAGIC):
            raise PackError(f"{self.path}: is {'not' if header else 'empty, not'} a pack")
        if len(header) < HEADER.size + 4 or zlib.crc32(header[:-4]) != int.from_bytes(header[-4:], "little"):
            raise self.damaged("its header fails its checksum")
        _, self.version, length, offset, checksum = HEADER.unpack(header[:-4])
        if self.version > VERSION:
            raise PackError(f"{self.path}: has format version {self.version}; upgrade edge-retrieval to read it")
        if offset + length != self.size:
            raise self.damaged(f"it has {self.size:,} bytes and should have {offset + length:,}")
        # Each block after the header adds its own bytes and four of checksum before the directory.
        blocks, rest = divmod(offset - BLOCK, BLOCK + 4)
        if rest or blocks < 0 or length > MAX_DIRECTORY_BYTES:
            raise self.damaged("its header makes no sense")
        self.body_end: int = BLOCK * (blocks + 1)
        directory = self._read(offset, length)
        if zlib.crc32(directory) != checksum:
            raise self.damaged("its directory fails its checksum")
        return json.loads(directory)

    def damaged(self, why: str) -> PackError:
        return PackError(f"{self.path}: the pack is damaged: {why}")

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> "StoredArray":
        """The named array, which must have this dtype and shape. None stands for any length."""
        found = self.arrays.get(name)
        if found is None:
            raise self.damaged(f"it has no array {name}")
        same_rank = len(found.shape) == len(shape)
        if found.dtype != dtype or not same_rank or any(n not in (None, found.shape[i]) for i, n in enumerate(shape)):
            raise self.damaged(f"its array {name} has the wrong type or shape")
        return found

    def is_current(self) -> bool:
        """False once the path has been replaced or written to."""
        try:
            now, then = os.stat(self.path), self._status
        except OSError:
            return False
        return (now.st_ino, now.st_size, now.st_mtime_ns) == (then.st_ino, then.st_size, then.st_mtime_ns)

    def check(self) -> None:
        """Test every byte of the file."""
        if any(self._read(HEADER.size + 4, BLOCK - HEADER.size - 4)):
            raise self.damaged("its header has stray bytes")
        self._verified[:] = False
        self.verify(BLOCK, self.body_end)

    def verify(self, start: int, stop: int) -> None:
        """Test the blocks that hold these bytes of the file, unless that has been done."""
        for at in range(start - start % BLOCK, stop, CHUNK_BYTES):
            first, end = at // BLOCK, -(-min(stop, at + CHUNK_BYTES) // BLOCK)
            if not self._verified[first:end].all():
                self._verify_run(first, end)

    def verify_spans(self, starts: Array, stops: Array) -> None:
        """`verify` for many spans, at almost no cost for short ones that were tested before."""
        starts, stops = starts[stops > starts], stops[stops > starts]
        first, last = starts // BLOCK, (stops - 1) // BLOCK
        open_spans = ~(self._verified[first] & self._verified[last]) | (last - first > 1)
        for low, high in set(zip(first[open_spans].tolist(), last[open_spans].tolist(), strict=True)):
            self.verify(low * BLOCK, (high + 1) * BLOCK)

    def _verify_run(self, first: int, end: int) -> None:
        data = memoryview(self._read(first * BLOCK, (end - first) * BLOCK))
        stored = memoryview(self._read(self.body_end + 4 * (first - 1), 4 * (end - first))).cast("I")
        for n, checksum in enumerate(stored):
            if zlib.crc32(data[n * BLOCK : (n + 1) * BLOCK]) != checksum:
                raise self.damaged(f"the block at byte {(first + n) * BLOCK:,} fails its checksum")
        self._verified[first:end] = True

    def _read(self, offset: int, length: int) -> bytearray:
        data = bytearray(length)
        self.read_into(memoryview(data), [offset], [length])
        return data

    def read_into(self, target: memoryview, offsets: list[int], lengths: list[int]) -> None:
        """Copy spans of the file, unverified, one after the other."""
        if not self.close.alive:
            raise ValueError(f"{self.path} has been closed")
        at = 0
        try:
            for offset, length in zip(offsets, lengths, strict=True):
                if os.preadv(self._fd, [target[at : at + length]], offset) != length:
                    raise self.damaged("it was cut short while open")
                at += length
        except OSError as error:
            raise PackError(f"{self.path}: {error.strerror}") from None

    def mapping(self) -> mmap.mmap:
        if self._map is None:
            self._map = mmap.mmap(self._fd, self.size, access=mmap.ACCESS_READ)
            # Otherwise each fault reads megabytes around it from a slow card.
            self._map.madvise(mmap.MADV_RANDOM)
        return self._map

    def release(self) -> None:
        """Stop counting the mapped pages as resident. Views stay valid, and fault their pages in again."""
        if self._map is not None:
            self._map.madvise(mmap.MADV_DONTNEED)


class StoredArray:
    """One array of a pack. A row is an element along its first axis."""

    def __init__(self, pack: PackReader, name: str, dtype: str, shape: list[int], offset: int) -> None:
        if dtype not in DTYPES or not shape or not all(type(n) is int and 0 <= n < 1 << 48 for n in (*shape, offset)):
            raise ValueError(name)
        self._pack, self.name, self.dtype, self.shape, self.offset = pack, name, np.dtype(dtype), tuple(shape), offset
        self.row_bytes = math.prod(shape[1:]) * self.dtype.itemsize
        self.nbytes = shape[0] * self.row_bytes
        if offset < BLOCK or offset % ALIGNMENT or offset + self.nbytes > pack.body_end:
            raise ValueError(name)

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int = 0, stop: int | None = None) -> Array:
        """A verified copy of these rows."""
        start, stop = int(start), len(self) if stop is None else int(stop)
        if not 0 <= start <= stop <= len(self):
            raise self._outside()
        offset, length = self.offset + start * self.row_bytes, (stop - start) * self.row_bytes
        self._pack.verify(offset, offset + length)
        return self._copy(stop - start, [offset], [length])

    def gather(self, starts: ArrayLike, stops: ArrayLike) -> Array:
        """A verified copy of many runs of rows, joined in the order given."""
        first, end = self._spans(starts, stops)
        self._pack.verify_spans(first, end)
        return self._copy(int((end - first).sum()) // self.row_bytes, first.tolist(), (end - first).tolist())

    def chunks(self) -> Iterator[Array]:
        """The whole array, verified, about a megabyte at a time."""
        step = max(1, CHUNK_BYTES // max(1, self.row_bytes))
        for start in range(0, len(self), step):
            yield self.read(start, min(start + step, len(self)))

    def mapped(self) -> Array:
        """A read-only view of the file, *not* verified: call `verify` on the rows that an answer rests on.

        Each page touched, and up to 2 MB around it, counts as resident until `PackReader.release`.
        """
        count = self.nbytes // self.dtype.itemsize
        return np.frombuffer(self._pack.mapping(), self.dtype, count, self.offset).reshape(self.shape)

    def verify(self, starts: ArrayLike, stops: ArrayLike) -> None:
        """Test one run of rows, or many, without mapping or keeping them."""
        self._pack.verify_spans(*self._spans(starts, stops))

    def _spans(self, starts: ArrayLike, stops: ArrayLike) -> tuple[Array, Array]:
        first, end = (np.atleast_1d(rows).astype(np.int64) for rows in (starts, stops))
        if ((first < 0) | (end < first) | (end > len(self))).any():
            raise self._outside()
        return self.offset + first * self.row_bytes, self.offset + end * self.row_bytes

    def _copy(self, rows: int, offsets: list[int], lengths: list[int]) -> Array:
        out = np.empty((rows, *self.shape[1:]), self.dtype)
        self._pack.read_into(out.reshape(-1).view(np.uint8).data, offsets, lengths)
        return out

    def _outside(self) -> PackError:
        return self._pack.damaged(f"it points outside its array {self.name}")
