"""Leave out what is printed over a collection: a channel's logo, subtitles, a camera's date stamp.

Words are too coarse to be stopped as Video Google stops them. What gives an overlay away is that the same feature
turns up in picture after picture at the same height and size.
"""

import dataclasses

import numpy as np

from edge_retrieval.photos import index_kernels as layout
from edge_retrieval.photos.index import Hits

# A feature is stopped if it lies in one row of this share of the references, but no fewer and no more than these.
SHARE, LEAST_REFERENCES, MOST_REFERENCES = 0.04, 8, 30
# The height of a row in units, and the sizes that count as the same in an octave.
ROW_UNITS, SIZES_PER_OCTAVE = 4, 2
# Fainter hits lie anywhere.
LEAST_WEIGHT = 0.7
# If stopped features lie in more than this share of a grid over the query, they are what it asks about.
GRID, SUBJECT_SHARE = 8, 0.3


def without_overlays(hits: Hits, references: int, frame: tuple[float, float]) -> Hits:
    strong = hits.weights > LEAST_WEIGHT
    places = hits.places[strong].astype(np.int64)
    rows = (places >> layout.Y_SHIFT & layout.XY_MASK) // (ROW_UNITS * layout.XY_STEPS)
    sizes = (places >> layout.SCALE_SHIFT & layout.SCALE_MASK) * SIZES_PER_OCTAVE // layout.SCALE_STEPS
    spots = hits.features[strong].astype(np.int64) << 16 | rows << 8 | sizes
    pictures = (hits.places[strong] >> layout.REFERENCE_SHIFT).astype(np.int64)
    once_a_picture = np.unique_counts(spots << 24 | pictures).values
    spots, counts = np.unique_counts(once_a_picture >> 24)
    stopped = np.zeros(len(hits.points), bool)
    stopped[spots[counts >= min(max(SHARE * references, LEAST_REFERENCES), MOST_REFERENCES)] >> 16] = True
    cells = {(x, y) for x, y in (hits.points[stopped, :2] / frame * GRID).astype(int).tolist()}
    if len(cells) > SUBJECT_SHARE * GRID**2:
        return hits
    kept = ~stopped[hits.features]
    return dataclasses.replace(hits, features=hits.features[kept], places=hits.places[kept], weights=hits.weights[kept])
