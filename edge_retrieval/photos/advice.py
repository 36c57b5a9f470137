"""Tell an author which references will be hard to recognise, and which are nearly the same."""

import cv2
import numpy as np

from edge_retrieval.images import Picture, Raster
from edge_retrieval.native import Array
from edge_retrieval.photos.features import Features
from edge_retrieval.photos.rasters import halved

SMALLEST_SIDE = 120
# The picture is judged in this many cells each way; one has detail if its strongest edges reach this many grey levels.
CELLS, DETAIL = 8, 6
LEAST_FEATURES, LEAST_DETAILED_SHARE = 40, 0.2
# In a sharp picture, fine detail is at least this strong beside detail four times as coarse.
LEAST_SHARPNESS = 0.17
# Of the best features, at most this share may have a double, within this many bits, elsewhere in the picture.
JUDGED_FEATURES, MOST_REPEATED, DOUBLE_BITS = 128, 0.7, 14
# Fingerprints of 128 bits differ in about 64 by chance, and in a few after resizing, recompressing or recolouring.
DUPLICATE_BITS = 16
# Sorted by one stretch of bits after another, each fingerprint is compared with this many that follow it.
NEIGHBOURS = 8


def weakness(picture: Picture, grey: Raster, features: Features) -> str | None:
    """Why this reference will be hard to recognise, if it will."""
    if min(picture.width, picture.height) < SMALLEST_SIDE:
        return f"it is only {picture.width}x{picture.height} pixels; use a larger picture"
    if len(features) < LEAST_FEATURES:
        return "it has almost no detail"
    half = halved(grey)
    fine, coarse = _edges(half), _edges(halved(halved(half)))
    detailed = _cells_with(fine >= DETAIL) / CELLS**2
    if cv2.norm(fine) / 4 < LEAST_SHARPNESS * cv2.norm(coarse):
        return "it is blurred; use a sharper picture"
    if detailed == 0:
        return "it has almost no detail"
    if detailed < LEAST_DETAILED_SHARE:
        return "its detail lies in one small part; crop it to that part"
    codes, xy = features.codes[:JUDGED_FEATURES], features.points[:JUDGED_FEATURES, :2] @ (1, 1j)
    bits = np.bitwise_count(codes[:, None, 0] ^ codes[:, 0]) + np.bitwise_count(codes[:, None, 1] ^ codes[:, 1])
    if ((bits <= DOUBLE_BITS) & (np.abs(xy[:, None] - xy) > 8)).any(axis=1).mean() > MOST_REPEATED:
        return "it is mostly a repeating pattern; include something that occurs only once"
    return None


def _edges(grey: Raster) -> Array:
    return cv2.convertScaleAbs(cv2.Laplacian(grey.pixels, cv2.CV_16S))


def _cells_with(marks: Array) -> int:
    """How many cells are marked in at least a hundredth of their pixels."""
    sums = cv2.integral(marks.view(np.uint8))
    rows, columns = (np.linspace(0, side, CELLS + 1).astype(int) for side in marks.shape)
    return int((np.diff(np.diff(sums[rows][:, columns], axis=0)) > marks.size / CELLS**2 / 100).sum())


def fingerprint(grey: Array) -> Array:
    """The signs of 128 low frequencies."""
    small = cv2.resize(cv2.resize(grey, (128, 128)), (32, 32), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(small.astype(np.float32))[:12, :11].ravel()[1:129] > 0).view(np.uint64)


def near_duplicates(fingerprints: Array) -> list[tuple[int, int]]:
    """Pairs of rows (earlier, later), with each later row named once."""
    earliest = np.arange(len(fingerprints))
    for word in fingerprints.T:
        for shift in range(0, 64, 8):
            order = np.argsort(word << shift | word >> (64 - shift), kind="stable")
            for step in range(1, NEIGHBOURS + 1):
                a, b = order[:-step], order[step:]
                near = np.bitwise_count(fingerprints[a] ^ fingerprints[b]).sum(axis=1) <= DUPLICATE_BITS
                # A blank picture has no frequencies, and is told so instead.
                near &= fingerprints[a].any(axis=1)
                np.minimum.at(earliest, np.maximum(a, b)[near], np.minimum(a, b)[near])
    return [(first, later) for later, first in enumerate(earliest.tolist()) if first != later]
