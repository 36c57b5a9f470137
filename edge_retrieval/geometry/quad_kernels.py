"""Choosing quads among ranked points, and the code of a quad."""

import numpy as np

from edge_retrieval.native import F64_1D, F64_2D, I32_1D, I32_2D, U16_1D, U16_2D, helper, kernel

# A code's numbers lie between -1 and 1, and are stored as (number + 1) * CODE_UNIT.
CODE_UNIT = 32767.5


@helper
def _swap_corners(corners: F64_2D, members: I32_1D, first: int, second: int) -> None:
    members[first], members[second] = members[second], members[first]
    for axis in range(2):
        corners[first, axis], corners[second, axis] = corners[second, axis], corners[first, axis]


@helper
def code_in_order(corners: F64_2D) -> tuple[float, float, float, float]:
    """Where corners 2 and 3 lie, in the frame that puts corner 0 at (-1/2, 0) and corner 1 at (1/2, 0)."""
    along_x, along_y = corners[1, 0] - corners[0, 0], corners[1, 1] - corners[0, 1]
    inverse = 1 / (along_x * along_x + along_y * along_y + 1e-300)
    along_x, along_y = along_x * inverse, along_y * inverse
    cx, cy = corners[2, 0] - corners[0, 0], corners[2, 1] - corners[0, 1]
    dx, dy = corners[3, 0] - corners[0, 0], corners[3, 1] - corners[0, 1]
    return (
        cx * along_x + cy * along_y - 0.5,
        cy * along_x - cx * along_y,
        dx * along_x + dy * along_y - 0.5,
        dy * along_x - dx * along_y,
    )


@helper
def encode_quad(corners: F64_2D, members: I32_1D, code: U16_1D) -> None:
    """The geometric hash of Lang et al. (2010), which no shift, turn or change of scale alters.

    `corners` (4, 2) and `members` are put in the one order A, B, C, D where AB is the widest pair,
    C and D lie nearer to A on average, and C is the nearer to A along AB.
    """
    first, second, widest = 0, 1, -1.0
    for i in range(3):
        for j in range(i + 1, 4):
            squared = (corners[i, 0] - corners[j, 0]) ** 2 + (corners[i, 1] - corners[j, 1]) ** 2
            if squared > widest:
                first, second, widest = i, j, squared
    _swap_corners(corners, members, 0, first)
    _swap_corners(corners, members, 1, second)
    cx, cy, dx, dy = code_in_order(corners)
    if cx + dx > 0:
        _swap_corners(corners, members, 0, 1)
        cx, cy, dx, dy = -cx, -cy, -dx, -dy
    if cx > dx:
        _swap_corners(corners, members, 2, 3)
        cx, cy, dx, dy = dx, dy, cx, cy
    for axis, number in enumerate((cx, cy, dx, dy)):
        code[axis] = np.uint16((number + 1) * CODE_UNIT + 0.5)


@kernel
def encode_quads(points: F64_2D, quads: I32_2D, codes: U16_2D) -> None:
    corners = np.empty((4, 2))
    for row in range(len(quads)):
        for corner in range(4):
            corners[corner, 0], corners[corner, 1] = points[quads[row, corner], 0], points[quads[row, corner], 1]
        encode_quad(corners, quads[row], codes[row])


@helper
def keep_nearest(nearest: I32_1D, squares: F64_1D, kept: int, point: int, squared: float) -> int:
    """Offer a point to a short list that is sorted by distance and holds `kept` so far. Returns its new length."""
    if kept == len(nearest) and squared >= squares[kept - 1]:
        return kept
    place = min(kept, len(nearest) - 1)
    while place > 0 and squares[place - 1] > squared:
        nearest[place], squares[place] = nearest[place - 1], squares[place - 1]
        place -= 1
    nearest[place], squares[place] = point, squared
    return min(kept + 1, len(nearest))


@helper
def combine(anchor: int, nearest: I32_1D, known: int, count: int, quads: I32_2D, filled: int) -> int:
    """Append the anchor with every three of its `count` nearest, but for those among its `known` nearest alone."""
    for k in range(max(2, known), count):
        for j in range(1, k):
            for i in range(j):
                quads[filled, 0], quads[filled, 1] = anchor, nearest[i]
                quads[filled, 2], quads[filled, 3] = nearest[j], nearest[k]
                filled += 1
    return filled


@kernel
def neighbour_quads(points: F64_2D, start: int, stop: int, known: int, count: int, slack: float, quads: I32_2D) -> int:
    nearest, squares = np.empty(count, np.int32), np.empty(count)
    filled = 0
    for anchor in range(start, stop):
        kept = 0
        for other in range(min(len(points), int((anchor + 1) * slack))):
            squared = (points[other, 0] - points[anchor, 0]) ** 2 + (points[other, 1] - points[anchor, 1]) ** 2
            if other != anchor and (kept < count or squared < squares[count - 1]):
                kept = keep_nearest(nearest, squares, kept, other, squared)
        filled = combine(anchor, nearest, known, kept, quads, filled)
    return filled
