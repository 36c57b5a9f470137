"""Whether the query has a reference's colours, where their shapes agree."""

import cv2
import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos.alignment import Alignment, Window
from edge_retrieval.photos.alignment_kernels import CELL, colour_distance
from edge_retrieval.photos.rasters import Mipmap

# Colours are compared at this fraction of the working resolution, where JPEG still keeps them.
COARSEN = 4
# A picture whose channels differ by fewer levels than this has no colours to compare.
LEAST_COLOUR = 1.5


def colour_error(alignment: Alignment, reference: Mipmap, query: Mipmap) -> float:
    """About 0.02 for the same thing in other light, and 0.1 or more for a twin in other colours. 0 if one is grey."""
    window = alignment.window
    own, seen = window.sample(reference, None, 0, COARSEN), window.sample(query, alignment.homography, 0, COARSEN)
    if _is_grey(own):
        return 0.0
    by_patch = np.zeros(len(alignment.usable))
    by_patch[alignment.usable] = alignment.agreement
    return mean_error(own, seen, sample_weights(window, by_patch))


def sample_weights(window: Window, by_patch: Array) -> Array:
    grid = by_patch.astype(np.float32).reshape(window.rows - 1, window.columns - 1)
    return cv2.resize(grid, (window.columns * CELL // COARSEN, window.rows * CELL // COARSEN)).ravel()


def mean_error(own: Array, seen: Array, weights: Array) -> float:
    """Between two RGB arrays; 0 if the query's is grey."""
    return 0.0 if _is_grey(seen) else colour_distance(own.reshape(-1, 3), seen.reshape(-1, 3), weights)


def _is_grey(pixels: Array) -> bool:
    red, green, blue = cv2.split(pixels)
    return cv2.norm(red, green, cv2.NORM_L1) + cv2.norm(green, blue, cv2.NORM_L1) < 2 * LEAST_COLOUR * red.size
