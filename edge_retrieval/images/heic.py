"""HEIC through pi-heif, which turns the picture upright itself."""

import numpy as np
import pi_heif

from edge_retrieval.images import exif
from edge_retrieval.images.decoder import Decoder, Encoded, Request, encoded_size, open_encoded
from edge_retrieval.images.pixels import STRIP_BYTES, binned, flattened, strips
from edge_retrieval.native import Array
from edge_retrieval.storage.memory import use_one_heap

# Decoding is slow and always in colour, so each decode keeps a colour copy with at least this long a side.
PREVIEW_SIDE = 800
# libheif holds the YCbCr planes, turned and unturned, beside the RGB that it returns.
BYTES_PER_PIXEL = 5.5
THREAD_BYTES = 8 << 20


class HeicDecoder(Decoder):
    format = "HEIC"

    def __init__(self, encoded: Encoded) -> None:
        # libheif decodes on threads, which would keep 30 MB of a phone's picture.
        use_one_heap()
        self._encoded = encoded
        image = self._open()
        self.width, self.height = image.size
        self.is_colour = image.mode.startswith("RGB")
        self.exif = exif.parse_exif(image.info.get("exif"))
        self._wide = image.info["bit_depth"] > 8 or image.has_alpha or image.info.get("chroma", 420) != 420
        self._preview_shrink = max(1, max(image.size) // PREVIEW_SIDE)
        self._preview: Array | None = None

    def _open(self) -> pi_heif.HeifFile:
        with open_encoded(self._encoded) as file:
            return pi_heif.open_heif(file)

    def cheap_shrink(self, at_most: float, colour: bool) -> int:
        return self._preview_shrink if colour and at_most >= self._preview_shrink else 1

    def peak_bytes(self, shrink: int, colour: bool) -> int:
        if shrink > 1 and self._preview is not None:
            return 0
        per_pixel = BYTES_PER_PIXEL * (3 if self._wide else 1) + (3 if colour and shrink == 1 else 0)
        return int(self.width * self.height * per_pixel) + 2 * encoded_size(self._encoded) + THREAD_BYTES + STRIP_BYTES

    def decode(self, request: Request) -> Array:
        shrink, colour = request.shrink, request.colour
        if shrink > 1 and self._preview is not None:
            return self._preview
        image = self._open()
        image = image[image.primary_index]
        channels, dtype = len(image.mode.split(";")[0]), np.dtype(np.uint16 if ";" in image.mode else np.uint8)
        data = image.data
        if image.size != (self.width, self.height):
            raise ValueError("its pixels do not have the size that its header gives")
        strides = (image.stride, channels * dtype.itemsize, dtype.itemsize)
        pixels: Array = np.ndarray((self.height, self.width, channels), dtype, data, strides=strides)
        if self.is_colour and self._preview_shrink > 1:
            step = self._preview_shrink
            parts = [rows for rows in strips(self.height, self.width, step) if rows.stop - rows.start >= step]
            self._preview = np.vstack(
                [binned(flattened(pixels[rows], True), step).round().astype(dtype) for rows in parts or [slice(None)]]
            )
            if shrink > 1:
                return self._preview
        flat = flattened(pixels, colour)
        # The library's buffer dies with `image`.
        return flat.copy() if np.may_share_memory(flat, pixels) else flat
