"""Read a reference's features back out of the inverted file, so that it can be a query in its turn."""

import math
from collections.abc import Sequence

import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos import index_kernels as layout
from edge_retrieval.photos.features import TILTS, Features
from edge_retrieval.photos.pack import PhotoPack

# A posting does not keep which of its bits were sure. Taking every third as sure gives distances of the usual size.
ASSUMED_SURE = 0x9249249249249249


def stored_features(pack: PhotoPack, references: Sequence[int]) -> list[Features]:
    """In each reference's units. A pack has no list by reference, so this reads all its postings, once for all."""
    wanted, at = np.zeros(len(pack) + 1, bool), 0
    wanted[list(references)] = True
    rows, found = [np.empty(0, np.int64)], [np.empty((0, pack.postings.shape[1]), np.uint64)]
    for chunk in pack.postings.chunks():
        picked = np.flatnonzero(wanted.take((chunk[:, -1] >> layout.REFERENCE_SHIFT).view(np.int64), mode="clip"))
        rows.append(picked + at)
        found.append(chunk[picked])
        at += len(chunk)
    postings, words = np.concatenate(found), np.searchsorted(pack.word_starts, np.concatenate(rows), "right") - 1
    # Where a posting keeps only half of its code, the centre of its word stands in for the rest.
    codes = pack.vocabulary.nodes[-pack.vocabulary.size :][words]
    codes[:, : pack.settings.code_words] = postings[:, :-1]
    points, owners = _points(postings[:, -1]), postings[:, -1] >> layout.REFERENCE_SHIFT
    own_rows = (owners == reference for reference in references)
    return [Features(points[own], codes[own], np.full_like(codes[own], ASSUMED_SURE)) for own in own_rows]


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
