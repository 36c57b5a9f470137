"""FITS headers as the cards that they are written in.

A library would reformat the user's cards, and would bring in numpy, which takes five times as long to import as
`wcsinfo` takes to run.
"""

import contextlib
import gzip
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

from edge_retrieval.errors import InputError

Value = str | int | float

BLOCK, CARD = 2880, 80
GZIP = b"\x1f\x8b"
# 360,000 cards. A longer header has lost its END.
MAX_HEADER_BLOCKS = 10_000
COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class Hdu:
    """One header of a file, and where it and its data lie."""

    header: bytes
    start: int
    cards: list[str]  # without END
    values: dict[str, Value]

    @property
    def data_start(self) -> int:
        return self.start + len(self.header)

    @property
    def end(self) -> int:
        count = math.prod(self.shape) if self.shape else 0
        size = abs(self._whole("BITPIX")) // 8 * self._whole("GCOUNT", 1) * (self._whole("PCOUNT") + count)
        return self.data_start + max(0, size + -size % BLOCK)

    @property
    def shape(self) -> list[int]:
        """NAXIS1 first."""
        return self._axes("NAXIS")

    @property
    def image_shape(self) -> list[int]:
        """The same for the image that it holds, compressed or not; empty if it holds none."""
        if self.values.get("ZIMAGE"):
            return self._axes("ZNAXIS")
        is_image = self.values.get("XTENSION", "IMAGE") == "IMAGE" and len(self.shape) >= 2 and all(self.shape)
        return self.shape if is_image else []

    def _axes(self, key: str) -> list[int]:
        return [self._whole(f"{key}{axis + 1}") for axis in range(min(self._whole(key), 999))]

    def _whole(self, key: str, default: int = 0) -> int:
        value = self.values.get(key)
        return value if isinstance(value, int) else default


def key_of(card: str) -> str:
    return card[:8].rstrip()


def value_of(card: str) -> Value | None:
    if card[8:9] != "=":
        return None
    if quoted := re.match(r"\s*'((?:[^']|'')*)'", card[9:]):
        return quoted[1].replace("''", "'").rstrip()
    text = card[9:].partition("/")[0].strip()
    if text in ("T", "F"):
        return text == "T"
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text.upper().replace("D", "E"))
    except ValueError:
        return None


def is_gzipped(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(GZIP)) == GZIP


@contextlib.contextmanager
def open_fits(path: str) -> Iterator[BinaryIO]:
    try:
        with gzip.open(path) if is_gzipped(path) else open(path, "rb") as file:
            yield cast(BinaryIO, file)
    except (OSError, EOFError, OverflowError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or 'is truncated or damaged'}") from None


def read_hdus(path: str) -> Iterator[Hdu]:
    with open_fits(path) as file:
        if file.read(6) != b"SIMPLE":
            raise InputError(f"{path}: is not a FITS file")
        start = 0
        while hdu := _read_hdu(file, start):
            yield hdu
            start = hdu.end


def read_hdu(path: str, number: int) -> Hdu:
    if number < 0 or not (hdu := next(itertools.islice(read_hdus(path), number, None), None)):
        raise InputError(f"{path}: has no HDU {number}")
    return hdu


def image_hdu(path: str) -> Hdu:
    """The first that holds an image, which is the one that gets solved."""
    if not (hdu := next((hdu for hdu in read_hdus(path) if hdu.image_shape), None)):
        raise InputError(f"{path}: is a FITS file without an image")
    return hdu


def read_range(path: str, start: int, end: float = math.inf) -> Iterator[bytes]:
    with open_fits(path) as file:
        file.seek(start)
        while chunk := file.read(int(min(COPY_BYTES, end - file.tell()))):
            yield chunk


def _read_hdu(file: BinaryIO, start: int) -> Hdu | None:
    file.seek(start)
    blocks: list[bytes] = []
    cards: list[str] = []
    while (block := file.read(BLOCK)) and len(blocks) < MAX_HEADER_BLOCKS:
        if not blocks and not block.startswith((b"SIMPLE", b"XTENSION")):
            break
        blocks.append(block)
        for at in range(0, len(block), CARD):
            card = block[at : at + CARD].decode("latin-1")
            if key_of(card) == "END":
                values = {key_of(card): value for card in cards if (value := value_of(card)) is not None}
                return Hdu(b"".join(blocks), start, cards, values)
            cards.append(card)
    return None
