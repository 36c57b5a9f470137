"""Averaging grey pixels in squares, and taking hot pixels out on the way."""

import numpy as np

from edge_retrieval.native import F32_1D, F32_2D, U8_2D, U16_2D, Array, helper, kernel

# A pixel may stand this many times further above its neighbours than they stand above theirs.
# The sharpest real star reaches about 6; lower would dim it, and higher leave more of a hot pixel.
STEEPEST = 7


@helper
def _add_despeckled(pixels: Array, y: int, sums: F32_1D) -> None:
    last, row = len(pixels) - 1, pixels[y]
    above, below = pixels[abs(y - 1)], pixels[last - abs(last - y - 1)]
    far_above, far_below = pixels[abs(y - 2)], pixels[last - abs(last - y - 2)]
    for x in range(len(row) - 4):
        near = np.float32(row[x + 1]) + np.float32(row[x + 3]) + np.float32(above[x + 2]) + np.float32(below[x + 2])
        far = np.float32(row[x]) + np.float32(row[x + 4]) + np.float32(far_above[x + 2]) + np.float32(far_below[x + 2])
        limit = np.float32(0.25) * (near + np.float32(STEEPEST) * abs(near - far))
        sums[x + 2] += min(np.float32(row[x + 2]), limit)
    # The outermost columns lack neighbours, and take after the nearest that has them.
    sums[0] = sums[1] = sums[2]
    sums[len(row) - 1] = sums[len(row) - 2] = sums[len(row) - 3]


@helper
def _bin(pixels: Array, factor: int, despeckle: bool, out: F32_2D) -> None:
    sums, share = np.empty(pixels.shape[1], np.float32), np.float32(1 / factor**2)
    for y in range(len(out)):
        for x in range(len(sums)):
            sums[x] = 0
        for source in range(y * factor, (y + 1) * factor):
            if despeckle and min(pixels.shape) > 4:
                _add_despeckled(pixels, source, sums)
            else:
                row = pixels[source]
                for x in range(len(sums)):
                    sums[x] += np.float32(row[x])
        target = out[y]
        if factor == 2:
            for x in range(len(target)):
                target[x] = share * (sums[2 * x] + sums[2 * x + 1])
        else:
            for x in range(len(target)):
                total = np.float32(0)
                for column in range(x * factor, (x + 1) * factor):
                    total += sums[np.uint64(column)]
                target[x] = share * total


@kernel
def bin_u8(pixels: U8_2D, factor: int, despeckle: bool, out: F32_2D) -> None:
    _bin(pixels, factor, despeckle, out)


@kernel
def bin_u16(pixels: U16_2D, factor: int, despeckle: bool, out: F32_2D) -> None:
    _bin(pixels, factor, despeckle, out)


@kernel
def bin_f32(pixels: F32_2D, factor: int, despeckle: bool, out: F32_2D) -> None:
    _bin(pixels, factor, despeckle, out)
