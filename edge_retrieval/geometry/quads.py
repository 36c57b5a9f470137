"""Quads: sets of four points, known by a code that depends only on their shape.

Points are ranked, strongest first. Each makes quads with its nearest stronger neighbours, so strong points make wide
quads and weak ones narrow quads, and a view of any size makes the same quads from its own strongest points.
"""

import math

import numpy as np

from edge_retrieval.geometry import quad_kernels
from edge_retrieval.native import F64_2D, I32_2D, U16_2D

_LARGEST_CODE = 65535


def choose_quads(points: F64_2D, anchors: range, neighbours: int, slack: float = 1.0, known: int = 0) -> I32_2D:
    """(Q, 4) indices: each anchor with every three of its nearest `neighbours` stronger points.

    A view ranks its points a little differently from the original, so a `slack` above 1 counts the first
    slack * rank points as stronger. Quads that `known` neighbours would already have given are left out.
    """
    start, stop = max(anchors.start, 0), min(anchors.stop, len(points))
    quads = np.empty((max(stop - start, 0) * math.comb(neighbours, 3), 4), np.int32)
    return quads[: quad_kernels.neighbour_quads(points, start, stop, known, neighbours, slack, quads)]


def quad_codes(points: F64_2D, quads: I32_2D) -> U16_2D:
    """The code of each quad of points in a plane. Each row of `quads` is put in the order that its code assumes."""
    codes = np.empty((len(quads), 4), np.uint16)
    quad_kernels.encode_quads(points, quads, codes)
    return codes


def with_mirror_images(codes: U16_2D) -> U16_2D:
    """The codes, followed by the codes of the same quads seen in a mirror. The order of corners holds for both."""
    both = np.concatenate([codes, codes])
    both[len(codes) :, 1::2] = _LARGEST_CODE - codes[:, 1::2]
    return both
