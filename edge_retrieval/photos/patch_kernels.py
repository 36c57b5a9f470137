"""What surrounds a blob: the direction of its gradients, and their histograms.

A pyramid arrives as `pixels`, all its levels end to end, and `levels`, a row (offset, width, height, step) for each.
A point is a row (x, y, scale, ...) in pixels of the first level, and `sources` says which level to sample for each.
"""

import math

import numpy as np

from edge_retrieval.native import F32_1D, F32_2D, I64_1D, I64_2D, U32_1D, helper, kernel
from edge_retrieval.photos.blob_kernels import vertex

PATCH = 16
CELLS = 5
DIRECTIONS = 8
HISTOGRAM_SIZE = CELLS * CELLS * DIRECTIONS

COMPASS_PATCH = 11
COMPASS_BINS = 32
# Samples a blob's scale apart, weighted by a Gaussian this many samples wide. Wider is steadier but less local.
COMPASS_SIGMA = 2.6


@helper
def patch_grid(side: int) -> F32_2D:
    """Scratch for `sample_patch`: each sample's place (x, y) about the centre, and two rows for its fractions."""
    grid = np.empty((4, side * side), np.float32)
    for i in range(side * side):
        grid[0, i], grid[1, i] = i % side - (side - 1) / 2, i // side - (side - 1) / 2
    return grid


@helper
def sample_patch(
    pixels: F32_1D, level: I64_1D, x: float, y: float, spacing: float, angle: float,
    grid: F32_2D, corners: U32_1D, patch: F32_1D,
) -> None:  # fmt: skip
    """Bilinear samples on a grid around (x, y), turned by `angle`. Past the edge, the edge repeats.

    The addresses are worked out in a loop of their own, which vectorises.
    """
    step = level[3]
    dx, dy = np.float32(math.cos(angle) * spacing / step), np.float32(math.sin(angle) * spacing / step)
    x0, y0, row_size = np.float32(x / step), np.float32(y / step), np.float32(level[1])
    right, bottom, zero = np.float32(level[1] - 1.01), np.float32(level[2] - 1.01), np.float32(0)
    for i in range(len(patch)):
        u = min(max(x0 + grid[0, i] * dx - grid[1, i] * dy, zero), right)
        v = min(max(y0 + grid[0, i] * dy + grid[1, i] * dx, zero), bottom)
        left, top = np.floor(u), np.floor(v)
        corners[i] = np.int32(top * row_size + left)
        grid[2, i], grid[3, i] = u - left, v - top
    offset, width, one = np.uint64(level[0]), np.uint64(level[1]), np.uint64(1)
    for i in range(len(patch)):
        at = offset + corners[i]
        upper = pixels[at] + grid[2, i] * (pixels[at + one] - pixels[at])
        lower = pixels[at + width] + grid[2, i] * (pixels[at + width + one] - pixels[at + width])
        patch[i] = upper + grid[3, i] * (lower - upper)


@helper
def polar_gradients(patch: F32_1D, side: int, bins: int, magnitude: F32_1D, direction: F32_1D) -> None:
    """Entry row·side + column is the gradient at (row + 1, column + 1), its direction counted in `bins` a turn."""
    stride, quarter, zero = np.uint64(side), np.float32(bins / 4), np.float32(0)
    one, two = np.uint64(1), np.uint64(2)
    for n in range(side * (side - 2) - 2):
        i = np.uint64(n)
        gx = patch[i + stride + two] - patch[i + stride]
        gy = patch[i + stride + stride + one] - patch[i + one]
        ax, ay = abs(gx), abs(gy)
        ratio = min(ax, ay) / (max(ax, ay) + np.float32(1e-9))
        # atan(r) ≈ r·π/4 + 0.273·r·(1 − r), good to a quarter of a degree.
        turn = quarter * ratio * (np.float32(0.5) + np.float32(0.1738) * (np.float32(1) - ratio))
        turn = quarter - turn if ay > ax else turn
        turn = quarter + quarter - turn if gx < zero else turn
        direction[i] = np.float32(bins) - turn if gy < zero else turn
        magnitude[i] = np.sqrt(gx * gx + gy * gy)


@helper
def smooth_ring(ring: F32_1D) -> None:
    first, before = ring[0], ring[COMPASS_BINS - 1]
    for b in range(COMPASS_BINS):
        here = ring[b]
        ring[b] = before + here + (ring[b + 1] if b + 1 < COMPASS_BINS else first)
        before = here


@kernel
def find_angles(pixels: F32_1D, levels: I64_2D, points: F32_2D, sources: I64_1D, angles: F32_2D) -> None:
    """For each point: its strongest gradient direction, the next strongest, and that one's height over the first's."""
    side = COMPASS_PATCH + 2
    grid, corners, patch = patch_grid(side), np.empty(side * side, np.uint32), np.empty(side * side, np.float32)
    magnitude, direction = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    window, ring = np.empty(side * side, np.float32), np.empty(COMPASS_BINS, np.float32)
    for i in range(side * side):
        distance = math.hypot(i // side - COMPASS_PATCH // 2, i % side - COMPASS_PATCH // 2)
        window[i] = math.exp(-0.5 * (distance / COMPASS_SIGMA) ** 2) if distance < COMPASS_PATCH / 2 else 0.0
    for n in range(len(points)):
        sample_patch(pixels, levels[sources[n]], points[n, 0], points[n, 1], points[n, 2], 0.0, grid, corners, patch)
        polar_gradients(patch, side, COMPASS_BINS, magnitude, direction)
        for b in range(COMPASS_BINS):
            ring[b] = 0
        for i in range(side * COMPASS_PATCH - 2):
            whole = np.int32(direction[i])
            weight = magnitude[i] * window[i]
            share = weight * (direction[i] - np.float32(whole))
            ring[whole & (COMPASS_BINS - 1)] += weight - share
            ring[(whole + 1) & (COMPASS_BINS - 1)] += share
        for _ in range(3):
            smooth_ring(ring)
        best = second = best_angle = second_angle = 0.0
        for b in range(COMPASS_BINS):
            before, peak, after = ring[(b - 1) & (COMPASS_BINS - 1)], ring[b], ring[(b + 1) & (COMPASS_BINS - 1)]
            if peak > before and peak >= after and peak > second:
                second, second_angle = peak, (b + vertex(before, peak, after)) * (2 * math.pi / COMPASS_BINS)
                if second > best:
                    best, best_angle, second, second_angle = second, second_angle, best, best_angle
        angles[n, 0], angles[n, 1], angles[n, 2] = best_angle, second_angle, second / (best + 1e-12)


@kernel
def gradient_histograms(
    pixels: F32_1D, levels: I64_2D, points: F32_2D, sources: I64_1D, span: float, histograms: F32_2D
) -> None:
    """For each point (x, y, scale, angle): CELLS × CELLS × DIRECTIONS, over a square `span` scales wide.

    The sums are divided by their total and square-rooted, so each row has unit length.
    """
    side, row_size = PATCH + 2, CELLS * DIRECTIONS
    grid, corners, patch = patch_grid(side), np.empty(side * side, np.uint32), np.empty(side * side, np.float32)
    magnitude, direction = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    by_column = np.empty((PATCH, row_size), np.float32)
    # Each row or column of the patch is shared between cell `near` and the next, by the two `shares`.
    near, shares = np.empty(PATCH, np.uint32), np.empty((PATCH, 2), np.float32)
    for i in range(PATCH):
        place = (i + 0.5) * CELLS / PATCH - 0.5
        near[i] = min(max(int(place), 0), CELLS - 2)
        shares[i, 0], shares[i, 1] = max(0.0, 1 - abs(place - near[i])), max(0.0, 1 - abs(place - near[i] - 1))
    for n in range(len(points)):
        x, y, spacing = points[n, 0], points[n, 1], points[n, 2] * span / PATCH
        sample_patch(pixels, levels[sources[n]], x, y, spacing, points[n, 3], grid, corners, patch)
        polar_gradients(patch, side, DIRECTIONS, magnitude, direction)
        pool_rows(magnitude, direction, near, shares, by_column)
        pool_columns(by_column, near, shares, histograms[n])


@helper
def pool_rows(magnitude: F32_1D, direction: F32_1D, near: U32_1D, shares: F32_2D, by_column: F32_2D) -> None:
    for column in range(PATCH):
        for i in range(CELLS * DIRECTIONS):
            by_column[column, i] = 0
    for row in range(PATCH):
        upper, lower = np.uint64(near[row] * DIRECTIONS), np.uint64((near[row] + 1) * DIRECTIONS)
        upper_share, lower_share = shares[row, 0], shares[row, 1]
        for column in range(PATCH):
            at = row * (PATCH + 2) + column
            whole = np.int32(direction[at])
            second = magnitude[at] * (direction[at] - np.float32(whole))
            first = magnitude[at] - second
            a, b = np.uint64(whole & (DIRECTIONS - 1)), np.uint64((whole + 1) & (DIRECTIONS - 1))
            by_column[column, upper + a] += upper_share * first
            by_column[column, upper + b] += upper_share * second
            by_column[column, lower + a] += lower_share * first
            by_column[column, lower + b] += lower_share * second


@helper
def pool_columns(by_column: F32_2D, near: U32_1D, shares: F32_2D, histogram: F32_1D) -> None:
    for i in range(len(histogram)):
        histogram[i] = 0
    for column in range(PATCH):
        for side in range(2):
            start, share = np.uint64((near[column] + side) * CELLS * DIRECTIONS), shares[column, side]
            # The length is read from the array: a constant one would be unrolled instead of vectorised.
            for i in range(by_column.shape[1]):
                histogram[start + np.uint64(i)] += share * by_column[column, i]
    total = np.float32(1e-6)
    for i in range(len(histogram)):
        total += histogram[i]
    for i in range(len(histogram)):
        histogram[i] = np.sqrt(histogram[i] / total)
