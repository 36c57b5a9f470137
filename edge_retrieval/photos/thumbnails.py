"""The small JPEG of each reference that a pose is checked against."""

import io

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from edge_retrieval.images import Raster
from edge_retrieval.native import Array
from edge_retrieval.photos.rasters import resized

# Quantiser steps to choose from, finest first.
STEPS = (8, 13, 20, 29, 40, 54, 72)
# JPEG's usual tables, made coarse, blotch the colours. These keep the mean of each block, and give up fine detail.
MEAN_STEPS = (32, 16)
FREQUENCY_COARSENESS = 1 + 0.15 * np.add.outer(range(8), range(8)).ravel()
# When the coarsest step is still too large, the side shrinks by this much and the search starts again.
SHRINK = 0.84


def encode(colour: Raster, side: int, most_bytes: int) -> bytes:
    """The best JPEG that fits, with no metadata."""
    longest = max(colour.pixels.shape[:2])
    image = Image.fromarray(resized(colour, min(1, side / longest)).pixels)
    best, low, high = None, 0, len(STEPS)
    while low < high:
        middle = (low + high) // 2
        image.save(file := io.BytesIO(), "JPEG", qtables=_tables(STEPS[middle]), optimize=True)
        if file.tell() <= most_bytes:
            best, high = file.getvalue(), middle
        else:
            low = middle + 1
    return best or encode(colour, int(min(side, longest) * SHRINK), most_bytes)


def _tables(step: int) -> list[list[int]]:
    tables = np.outer([step, step], FREQUENCY_COARSENESS).astype(int)
    tables[:, 0] = np.minimum(step, MEAN_STEPS)
    return tables.tolist()


def decode(data: bytes, most_side: int) -> Array:
    """RGB pixels. Raises ValueError at anything that `encode` would not have written."""
    try:
        image = JpegImageFile(io.BytesIO(data))
        if max(image.size) > most_side or image.mode != "RGB":
            raise ValueError("not a thumbnail")
        return np.asarray(image)
    except (OSError, SyntaxError) as error:
        raise ValueError(error) from None
