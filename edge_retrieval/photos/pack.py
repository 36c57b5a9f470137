"""An open photo pack. docs/photos-pack.md describes its arrays."""

import bisect
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_retrieval.errors import PackError
from edge_retrieval.native import Array
from edge_retrieval.photos import units
from edge_retrieval.photos.features import PROJECTION_SHAPE
from edge_retrieval.photos.settings import SCHEME, Settings
from edge_retrieval.photos.vocabulary import Vocabulary, node_count
from edge_retrieval.storage.container import PackReader

KIND = "photo"
# The engine's key in the meta. Its arrays are named "photos.*"; all others are attachments.
OWN = "photos"
MAX_REFERENCES = 1 << 24
# Fingerprints of 128 bits differ in about 64 by chance. More finds further relatives, at a millisecond each.
RELATIVE_BITS = 26


@dataclass(frozen=True, order=True)
class Reference:
    """One picture of an item. The size is that of the original, as a viewer shows it."""

    item: str
    name: str
    width: int
    height: int


class PhotoPack:
    """References are numbered in order of item and name. All that kernels will index by is checked here."""

    def __init__(self, source: str | os.PathLike[str] | PackReader) -> None:
        self.reader = reader = source if isinstance(source, PackReader) else PackReader(source, KIND)
        self.settings = settings = _settings(reader)
        self.projection = reader.array("photos.projection", np.float32, *PROJECTION_SHAPE).read()
        nodes = reader.array("photos.vocabulary", np.uint64, node_count(settings.branching, settings.depth), 2)
        self.vocabulary = Vocabulary(nodes.read(), settings.branching, settings.depth)
        self.postings = reader.array("photos.postings", np.uint64, None, settings.code_words + 1)
        self.word_starts = self._starts("photos.word_starts", np.uint32, self.vocabulary.size, len(self.postings))
        self.item_of = reader.array("photos.items", np.uint32, None).read()
        self._sizes = reader.array("photos.sizes", np.uint32, len(self), 2).read()
        self.digests = reader.array("photos.digests", np.uint64, len(self))
        self.fingerprints = reader.array("photos.fingerprints", np.uint64, len(self), 2)
        self._blobs = {
            name: (
                reader.array(f"photos.{name}", np.uint8, None),
                reader.array(f"photos.{name[:-1]}_starts", np.uint64, len(self) + 1),
            )
            for name in ("names", "thumbnails")
        }
        if (
            not (np.abs(self.projection) < 1e6).all()
            or not self._sizes.all()
            or len(self.postings) > len(self) * settings.features
        ):
            raise reader.damaged("its tables make no sense")
        # (references, 2): the width and height of each in units.
        self.extents = (self._sizes * (units.SPAN / self._sizes.max(axis=1, keepdims=True))).astype(np.float32)

    def __len__(self) -> int:
        """The number of references."""
        return len(self.item_of)

    def __iter__(self) -> Iterator[Reference]:
        return iter(self.references)

    def reference(self, number: int) -> Reference:
        return self._reference(number, self._blob("names", number))

    @functools.cached_property
    def references(self) -> tuple[Reference, ...]:
        text = self._blobs["names"][0].read().tobytes()
        starts = self._starts("photos.name_starts", np.uint64, len(self), len(text)).tolist()
        return tuple(self._reference(n, text[starts[n] : starts[n + 1]]) for n in range(len(self)))

    @functools.cached_property
    def items(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(reference.item for reference in self.references))

    def views_of(self, item: str) -> range:
        """The numbers of an item's references; empty if the pack has no such item."""
        first, end = (
            find(range(len(self)), item, key=lambda n: self.reference(n).item)
            for find in (bisect.bisect_left, bisect.bisect_right)
        )
        return range(first, end)

    def relatives(self, number: int) -> list[int]:
        """The references of other items that look nearly the same as a whole, nearest first."""
        low, high = self._fingerprint_words
        bits = np.bitwise_count(low ^ low[number]) + np.bitwise_count(high ^ high[number])
        near = np.flatnonzero(bits <= RELATIVE_BITS)
        near = near[self.item_of[near] != self.item_of[number]]
        return list(near[np.argsort(bits[near], kind="stable")].tolist())

    @functools.cached_property
    def _fingerprint_words(self) -> Array:
        return np.ascontiguousarray(self.fingerprints.read().T)

    def thumbnail_jpeg(self, number: int) -> bytes:
        return self._blob("thumbnails", number)

    def thumbnail(self, number: int) -> Array:
        """A small RGB copy of the whole reference."""
        from edge_retrieval.photos import thumbnails

        try:
            return thumbnails.decode(self.thumbnail_jpeg(number), self.settings.thumbnail_side)
        except ValueError:
            raise self.reader.damaged("a thumbnail cannot be decoded") from None

    def _reference(self, number: int, names: bytes) -> Reference:
        item, _, name = names.decode(errors="replace").partition("\0")
        return Reference(item, name, *self._sizes[number].tolist())

    def _blob(self, name: str, number: int) -> bytes:
        data, starts = self._blobs[name]
        return data.read(*starts.read(number, number + 2).tolist()).tobytes()

    def _starts(self, name: str, dtype: type, runs: int, total: int) -> Array:
        starts = self.reader.array(name, dtype, runs + 1).read().astype(np.int64)
        if starts[0] != 0 or starts[-1] != total or (starts[1:] < starts[:-1]).any():
            raise self.reader.damaged(f"its array {name} is out of order")
        return starts


def _settings(reader: PackReader) -> Settings:
    try:
        meta = reader.meta[OWN]
        if meta["scheme"] > SCHEME:
            raise PackError(f"{reader.path}: has photo scheme {meta['scheme']}; upgrade edge-retrieval to read it")
        return Settings.from_meta(meta)
    except (KeyError, TypeError, ValueError):
        raise reader.damaged("its settings make no sense") from None


def describe(reader: PackReader) -> dict[str, Any]:
    """The figures that `info` shows."""
    pack = PhotoPack(reader)
    settings, references = pack.settings, max(1, len(pack))
    return {
        "items": len(np.unique(pack.item_of)),
        "references": len(pack),
        "bytes_per_reference": round(reader.size / references),
        "features_per_reference": round(len(pack.postings) / references),
        "code_bits": 64 * settings.code_words,
        "words": pack.vocabulary.size,
        "tilted_copies": sum(look.tilt > 0 for look in settings.looks),
        "reference_side_px": settings.side,
        "thumbnail_side_px": settings.thumbnail_side,
    }
