"""Turn one reference picture into all that a pack keeps of it."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from edge_retrieval.errors import InputError
from edge_retrieval.images import open_picture
from edge_retrieval.native import Array
from edge_retrieval.photos import advice, thumbnails, units
from edge_retrieval.photos import index_kernels as layout
from edge_retrieval.photos.features import Features, extract
from edge_retrieval.photos.learned.codes import Coder
from edge_retrieval.photos.patterns.index import Pattern
from edge_retrieval.photos.patterns.marks import reference_marks
from edge_retrieval.photos.rasters import grey_of, resized
from edge_retrieval.photos.settings import Settings
from edge_retrieval.photos.vocabulary import Vocabulary
from edge_retrieval.storage.memory import Budget

# A small reference is enlarged towards this side, at most twofold, since its finest blobs are most of what it has.
SMALL_SIDE = 400
# Tilted copies keep few features, all of them large, so they are made from a smaller picture.
TILTED_SIDE = 480


@dataclass(frozen=True)
class Description:
    width: int
    height: int
    digest: int  # of the file, to know it when it is added again
    fingerprint: Array  # (2,) uint64: of its looks, to find near duplicates
    words: Array  # (n,) int32
    postings: Array  # (n, code_words + 1) uint64, with 0 for the reference
    thumbnail: bytes
    weakness: str | None
    pattern: Pattern | None
    embedding: bytes  # float16, if the pack has learned codes


@dataclass(frozen=True)
class Describer:
    """All that decides how a picture is stored. A pack carries its own, so new models never orphan it."""

    settings: Settings
    projection: Array
    vocabulary: Vocabulary
    coder: Coder | None = None

    def describe(self, path: str, budget: Budget) -> Description:
        picture, settings = open_picture(path, budget), self.settings
        unit = units.reference_unit(picture.width, picture.height)
        colour = units.in_units(picture.fitted(settings.side, colour=True), unit)
        picture.forget_pixels()
        side = max(colour.pixels.shape[:2])
        budget.require(48 * max(side, SMALL_SIDE) ** 2, f"{path}: describing it")
        grey = resized(grey_of(colour), min(2, max(1, min(SMALL_SIDE, settings.side) / side)))
        small = resized(grey, min(1, TILTED_SIDE / side)) if settings.has_tilted_copies else grey
        parts = [extract(small if look.tilt else grey, look, self.projection) for look in settings.looks]
        features, pattern = Features.joined(parts), None
        if marks := reference_marks(picture, grey.pixels):
            # Quads come out of the reference's own bytes: up to three quarters, in place of its last features.
            posting_bytes = 8 * (settings.code_words + 1)
            pattern = Pattern.within(marks, settings.features * posting_bytes * 3 // 4)
            kept = settings.features - math.ceil(pattern.size / posting_bytes if pattern else 0)
            features = Features(features.points[:kept], features.codes[:kept], features.sure[:kept])
        return Description(
            picture.width,
            picture.height,
            file_digest(path),
            advice.fingerprint(grey.pixels),
            self.vocabulary.words(features.codes, features.sure)[:, 0],
            np.column_stack([features.codes[:, : settings.code_words], _places(features.points)]),
            thumbnails.encode(colour, settings.thumbnail_side, settings.thumbnail_bytes),
            None if pattern else advice.weakness(picture, grey, parts[0]),
            pattern,
            self.coder.network.embed(colour.pixels, budget).astype(np.float16).tobytes() if self.coder else b"",
        )


def file_digest(path: str) -> int:
    try:
        with open(path, "rb") as file:
            return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8], "little")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _places(points: Array) -> Array:
    x, y, scale, angle, tilt = points.T
    fields = [
        (tilt, layout.TILT_SHIFT, layout.TILT_MASK),
        (x * layout.XY_STEPS, layout.X_SHIFT, layout.XY_MASK),
        (y * layout.XY_STEPS, layout.Y_SHIFT, layout.XY_MASK),
        (np.log2(scale / layout.SMALLEST_SCALE) * layout.SCALE_STEPS, layout.SCALE_SHIFT, layout.SCALE_MASK),
        (np.rint(angle / math.tau * (layout.ANGLE_MASK + 1)) % (layout.ANGLE_MASK + 1), 0, layout.ANGLE_MASK),
    ]
    return np.bitwise_or.reduce([np.rint(value).clip(0, mask).astype(np.uint64) << at for value, at, mask in fields])
