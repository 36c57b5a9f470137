"""PNG and TIFF, which may be deep or huge.

Pillow would cut 16-bit colour to 8 bits, cannot open float colour, and holds four bytes a pixel even when grey
is wanted. Those files go to OpenCV; the rest do not pay for importing it.
"""

import struct
from typing import Any

import numpy as np

from edge_retrieval.images import exif
from edge_retrieval.images.decoder import Decoder, Encoded, Request, encoded_size, open_encoded, plain_path
from edge_retrieval.images.pillow import PillowDecoder
from edge_retrieval.images.pixels import STRIP_BYTES, flattened, strips
from edge_retrieval.native import Array

# Above this, the memory that Pillow takes matters more than the time that importing OpenCV takes.
LARGE_PNG_PIXELS = 6_000_000
# Pillow's own limit lies just above this, and it applies that to every TIFF.
LARGE_TIFF_PIXELS = 89_000_000
OPENCV_IMPORT_BYTES = 20 << 20

WIDTH, HEIGHT, BITS, PHOTOMETRIC, SAMPLES, STRIP_ROWS = 256, 257, 258, 262, 277, 278
PALETTE, CMYK = 3, 5


def _decode_with_opencv(encoded: Encoded, colour: bool, as_stored: bool, streamed: bool) -> Array:
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    converted = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION | (cv2.IMREAD_COLOR if colour else 0)
    flags = cv2.IMREAD_UNCHANGED if as_stored else converted
    with plain_path(encoded) as path:
        # Given a destination argument, imread holds neither the file nor a second copy. It fails on a turned TIFF.
        pixels = cv2.imread(path, None, flags) if streamed else cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if pixels is None or not pixels.size:
        raise ValueError("the pixel data cannot be decoded")
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        for rows in strips(*pixels.shape[:2]):
            pixels[rows, :, :3] = pixels[rows, :, 2::-1]
    return flattened(pixels, colour)


class PngDecoder(PillowDecoder):
    def _read_header(self, image: Any) -> None:
        deep = ";16" in image.tile[0].args
        self.depth = 2 if deep else 1
        self._by_opencv = self.is_colour and (deep or self.width * self.height > LARGE_PNG_PIXELS)

    def peak_bytes(self, shrink: int, colour: bool) -> int:
        if not self._by_opencv:
            return super().peak_bytes(shrink, colour)
        channels = (3 if colour else 1) + 4 * self.has_alpha
        return self.width * self.height * self.depth * channels + STRIP_BYTES + OPENCV_IMPORT_BYTES

    @property
    def polls(self) -> bool:
        return not self._by_opencv

    def decode(self, request: Request) -> Array:
        if not self._by_opencv:
            return super().decode(request)
        # libpng would print its own complaint about a damaged file.
        with self.opened() as image:
            image.verify()
        return _decode_with_opencv(self._encoded, request.colour, as_stored=self.has_alpha, streamed=True)


class TiffDecoder(Decoder):
    """Both libraries turn a TIFF upright themselves, so its size is given upright and its orientation as 1."""

    format = "TIFF"

    def __init__(self, encoded: Encoded) -> None:
        from PIL import Image

        self._encoded = encoded
        with open_encoded(encoded) as file:
            # A TIFF's own tags are laid out as EXIF is. They can be read even where Pillow cannot decode the pixels.
            self.exif = tags = Image.Exif()
            head = file.read(16)
            tags.bigtiff, tags.endian = b"+" in head[2:4], "<" if head.startswith(b"II") else ">"
            tags.load_from_fp(file, struct.unpack_from(tags.endian + ("8xQ" if tags.bigtiff else "4xI"), head)[0])
            for group in (exif.CAMERA_TAGS, exif.GPS_TAGS):
                tags.get_ifd(group)
            self.width, self.height = int(tags[WIDTH]), int(tags[HEIGHT])
            bits, self._samples = tags.get(BITS, 1), int(tags.get(SAMPLES, 1))
            self._strip_pixels = min(int(tags.get(STRIP_ROWS, self.height)), self.height) * self.width
        if exif.orientation(tags) >= 5:
            self.width, self.height = self.height, self.width
        self.depth = max(1, (max(bits) if isinstance(bits, tuple) else bits) // 8)
        self.is_colour = self._samples >= 3 or tags.get(PHOTOMETRIC) == PALETTE
        has_alpha = self._samples in (2, 4) and tags.get(PHOTOMETRIC) != CMYK
        self._as_stored = has_alpha or self.depth > 2
        by_opencv = self.depth > (1 if self._samples > 1 else 4) or self.width * self.height > LARGE_TIFF_PIXELS
        self._pillow = None if by_opencv else PillowDecoder(encoded, "TIFF")

    def peak_bytes(self, shrink: int, colour: bool) -> int:
        if self._pillow:
            return self._pillow.peak_bytes(shrink, colour)
        channels = 2 * (self._samples if self._as_stored else 3 if colour else 1)
        # OpenCV holds the file, one strip of it as RGBA, and the result twice.
        buffers = encoded_size(self._encoded) + self._strip_pixels * 8 * self.depth + STRIP_BYTES
        return self.width * self.height * self.depth * channels + buffers + OPENCV_IMPORT_BYTES

    @property
    def polls(self) -> bool:
        return self._pillow is not None and self._pillow.polls

    def decode(self, request: Request) -> Array:
        if self._pillow:
            return self._pillow.decode(request)
        return _decode_with_opencv(self._encoded, request.colour, self._as_stored, streamed=False)
