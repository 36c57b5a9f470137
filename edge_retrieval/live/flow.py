"""How a part of the scene has moved from one frame to the next, by pyramidal Lucas-Kanade optical flow."""

import cv2
import numpy as np

from edge_retrieval.images import Raster
from edge_retrieval.native import Array

# Flow only has to bring the pose within reach of the alignment, so a few points of a small picture will do.
MOST_POINTS, LEAST_POINTS = 16, 4
WINDOW_PX, LEVELS = 11, 3
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.1)
# A point that misses the common motion by more than this many pixels has slipped, or lies on something else.
SLIP_PX = 2.0


def motion(before: Raster, now: Raster, points: Array) -> Array | None:
    """The shift, turn and zoom of these points, as 3x3 in the rasters' units. None if they do not move together."""
    if len(points) < LEAST_POINTS:
        return None
    chosen = points[np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS)).astype(int)]
    start = before.from_picture(chosen).astype(np.float32)
    end, followed, _ = cv2.calcOpticalFlowPyrLK(
        before.pixels, now.pixels, start, start.copy(), winSize=(WINDOW_PX, WINDOW_PX), maxLevel=LEVELS, criteria=STOP
    )
    kept = followed.ravel() == 1
    if kept.sum() < LEAST_POINTS:
        return None
    start, end = chosen[kept], now.to_picture(end[kept])
    similarity, fits = cv2.estimateAffinePartial2D(
        start, end, ransacReprojThreshold=SLIP_PX * now.scale[0], maxIters=40
    )
    if similarity is None or fits.sum() < max(LEAST_POINTS, len(chosen) / 3):
        return None
    return np.vstack([similarity, [0, 0, 1]])
