"""Turn a reference's postings back into features, so that it can be a query in its turn."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos import index_kernels as layout
from edge_retrieval.photos.features import TILTS, Features
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.postings import postings_of

# A posting does not keep which of its bits were sure. Taking every third as sure gives distances of the usual size.
ASSUMED_SURE = 0x9249249249249249


def stored_features(pack: PhotoPack, references: Sequence[int]) -> Iterator[Features]:
    """Those of each reference, in its units."""
    for postings, words in postings_of(pack, references):
        # Where a posting keeps only half of its code, the centre of its word stands in for the rest.
        codes = pack.vocabulary.nodes[-pack.vocabulary.size :][words]
        codes[:, : pack.settings.code_words] = postings[:, :-1]
        yield Features(_points(postings[:, -1]), codes, np.full_like(codes, ASSUMED_SURE))


def _points(places: Array) -> Array:
    columns = (
        (places >> layout.X_SHIFT & layout.XY_MASK) / layout.XY_STEPS,
        (places >> layout.Y_SHIFT & layout.XY_MASK) / layout.XY_STEPS,
        layout.SMALLEST_SCALE * np.exp2((places >> layout.SCALE_SHIFT & layout.SCALE_MASK) / layout.SCALE_STEPS),
        (places & layout.ANGLE_MASK) * (math.tau / (layout.ANGLE_MASK + 1)),
        # Kernels index by a query's tilt, so a damaged one must not get through.
        np.minimum(places >> layout.TILT_SHIFT & layout.TILT_MASK, len(TILTS) - 1),
    )
    return np.column_stack(columns).astype(np.float32)
