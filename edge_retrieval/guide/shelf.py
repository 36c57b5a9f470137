"""Byte strings by name, stored in a pack so that looking one up reads only a few blocks."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.writer import PackWriter

# Enough to spread the cost of a read or write, and few enough to hold if each is a thumbnail.
ROWS_AT_ONCE = 32


class Shelf:
    """Four arrays: the sorted names and the values, each end to end, and the offsets at which they start."""

    def __init__(self, reader: PackReader, title: str) -> None:
        self._length = max(0, len(reader.array(f"{title}.name_starts", np.uint64, None)) - 1)
        self._arrays = {
            part: (
                reader.array(f"{title}.{part}s", np.uint8, None),
                reader.array(f"{title}.{part}_starts", np.uint64, self._length + 1),
            )
            for part in ("name", "value")
        }

    def __len__(self) -> int:
        return self._length

    def name(self, row: int) -> str:
        return self._read("name", row).decode(errors="replace")

    def value(self, row: int) -> bytes:
        return self._read("value", row)

    def row_of(self, name: str) -> int | None:
        row = bisect.bisect_left(range(len(self)), name, key=self.name)
        return row if row < len(self) and self.name(row) == name else None

    def get(self, name: str) -> bytes | None:
        return None if (row := self.row_of(name)) is None else self.value(row)

    def rows(self) -> dict[str, int]:
        """Every name, with its row."""
        return {name.decode(errors="replace"): row for row, name in enumerate(self._read_all("name"))}

    def items(self) -> Iterator[tuple[str, bytes]]:
        names = (name.decode(errors="replace") for name in self._read_all("name"))
        return zip(names, self._read_all("value"), strict=True)

    def _read_all(self, part: str) -> Iterator[bytes]:
        data, starts = self._arrays[part]
        for first in range(0, len(self), ROWS_AT_ONCE):
            cuts = starts.read(first, min(first + ROWS_AT_ONCE, len(self)) + 1).tolist()
            run = data.read(cuts[0], cuts[-1]).tobytes()
            yield from (run[start - cuts[0] : stop - cuts[0]] for start, stop in itertools.pairwise(cuts))

    def _read(self, part: str, row: int) -> bytes:
        data, starts = self._arrays[part]
        return data.read(*starts.read(row, row + 2).tolist()).tobytes()


def write_shelf(writer: PackWriter, title: str, names: Iterable[str], value_of: Callable[[str], bytes]) -> None:
    """Values are asked for one at a time, in order of name, and never held together."""
    in_order = sorted(names)
    _write_part(writer, f"{title}.name", (name.encode() for name in in_order))
    _write_part(writer, f"{title}.value", map(value_of, in_order))


def _write_part(writer: PackWriter, name: str, blobs: Iterator[bytes]) -> None:
    lengths = [0]

    def chunks() -> Iterator[Array]:
        while batch := list(itertools.islice(blobs, ROWS_AT_ONCE)):
            lengths.extend(map(len, batch))
            yield np.frombuffer(b"".join(batch), np.uint8)

    writer.add_chunks(f"{name}s", np.uint8, (), chunks())
    writer.add(f"{name}_starts", np.cumsum(lengths, dtype=np.uint64))
