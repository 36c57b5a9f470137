"""Leave out what is printed over a collection: a channel's logo, subtitles, a camera's date stamp.

Words are too coarse to be stopped as Video Google stops them. What gives an overlay away is that the same feature
turns up in picture after picture at the same height and size.
"""

import dataclasses

import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos import index_kernels as layout
from edge_retrieval.photos.index import Hits

# A feature is stopped if it lies in one row of this share of the references, but no fewer and no more than these.
SHARE, LEAST_REFERENCES, MOST_REFERENCES = 0.04, 8, 14
# The height of a row in units, and the sizes that count as the same in an octave.
ROW_UNITS, SIZES_PER_OCTAVE = 4, 2
# Fainter hits lie anywhere.
LEAST_WEIGHT = 0.7
# The query is divided into this many cells each way. One lies under an overlay if this share of its features recur.
GRID, RECURRING_SHARE = 12, 0.3
# If this share of the cells does, the overlay is what the query asks about.
SUBJECT_SHARE = 0.4


class StopList:
    """What recurs all through the collection, among one query's features."""

    def __init__(self, hits: Hits, references: int, frame: tuple[float, float], may_be_asked_for: bool) -> None:
        self._frame, self._recurs = frame, _recurring(hits, references)
        cells = self._cells(hits.points[:, :2])
        features, recurring = (np.bincount(cells, weights, GRID**2) for weights in (None, self._recurs))
        self._overlaid = recurring > np.maximum(RECURRING_SHARE * features, 1)
        if may_be_asked_for and self._overlaid.sum() > SUBJECT_SHARE * GRID**2:
            self._recurs[:], self._overlaid[:] = False, False

    def covers(self, points: Array) -> Array:
        return self._overlaid[self._cells(points)]

    def applied_to(self, hits: Hits) -> Hits:
        """`hits` are those of the same features, or of the first of them."""
        return only(hits, ~(self._recurs[: len(hits.points)] | self.covers(hits.points[:, :2]))[hits.features])

    def _cells(self, points: Array) -> Array:
        return (points / self._frame * GRID).astype(np.int64).clip(0, GRID - 1) @ (1, GRID)


def only(hits: Hits, kept: Array) -> Hits:
    return dataclasses.replace(hits, features=hits.features[kept], places=hits.places[kept], weights=hits.weights[kept])


def _recurring(hits: Hits, references: int) -> Array:
    strong = hits.weights > LEAST_WEIGHT
    places = hits.places[strong].astype(np.int64)
    rows = (places >> layout.Y_SHIFT & layout.XY_MASK) // (ROW_UNITS * layout.XY_STEPS)
    sizes = (places >> layout.SCALE_SHIFT & layout.SCALE_MASK) * SIZES_PER_OCTAVE // layout.SCALE_STEPS
    spots = hits.features[strong].astype(np.int64) << 16 | rows << 8 | sizes
    pictures = (hits.places[strong] >> layout.REFERENCE_SHIFT).astype(np.int64)
    once_a_picture = np.unique_counts(spots << 24 | pictures).values
    spots, counts = np.unique_counts(once_a_picture >> 24)
    recurs = np.zeros(len(hits.points), bool)
    recurs[spots[counts >= min(max(SHARE * references, LEAST_REFERENCES), MOST_REFERENCES)] >> 16] = True
    return recurs
