"""The small JPEG of each reference that a pose is checked against."""

import io

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from edge_retrieval.images import Raster
from edge_retrieval.native import Array
from edge_retrieval.photos.rasters import resized

QUALITIES = (60, 42, 30, 20, 13)
# When the lowest quality is still too large, the side shrinks by this much and the search starts again.
SHRINK = 0.8


def encode(colour: Raster, side: int, most_bytes: int) -> bytes:
    """The best JPEG that fits, with no metadata."""
    side = min(side, max(colour.pixels.shape))
    image = Image.fromarray(resized(colour, side / max(colour.pixels.shape[:2])).pixels)
    for quality in QUALITIES:
        image.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if file.tell() <= most_bytes:
            return file.getvalue()
    return encode(colour, int(side * SHRINK), most_bytes)


def decode(data: bytes, most_side: int) -> Array:
    """RGB pixels. Raises ValueError at anything that `encode` would not have written."""
    try:
        image = JpegImageFile(io.BytesIO(data))
        if max(image.size) > most_side or image.mode != "RGB":
            raise ValueError("not a thumbnail")
        return np.asarray(image)
    except (OSError, SyntaxError) as error:
        raise ValueError(error) from None
