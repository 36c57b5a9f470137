"""From a homography between units to a match in pixels."""

import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos import units
from edge_retrieval.photos.answers import Match, Point, Row
from edge_retrieval.photos.pack import Reference

UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def match_of(reference: Reference, to_query: Array, inliers: int, confidence: float) -> Match:
    """`to_query` maps the reference's units to the query's pixels."""
    size, unit = (reference.width, reference.height), units.reference_unit(reference.width, reference.height)
    homography = as_rows(to_query @ np.linalg.inv(units.to_pixels(unit)))
    outline = as_outline(units.project(to_query, UNIT_SQUARE * size / unit))
    return Match(reference.item, reference.name, inliers, confidence, homography, outline, size)


def as_rows(homography: Array) -> tuple[Row, Row, Row]:
    top, middle, bottom = ((a, b, c) for a, b, c in (homography / homography[2, 2]).tolist())
    return top, middle, bottom


def as_outline(corners: Array) -> tuple[Point, Point, Point, Point]:
    a, b, c, d = ((x, y) for x, y in corners.tolist())
    return a, b, c, d
