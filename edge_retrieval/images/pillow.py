"""JPEG, PNG, BMP, WebP and TIFF through Pillow, which starts quickly and refuses a truncated file."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from edge_retrieval.images import exif
from edge_retrieval.images.decoder import Decoder, Encoded, Request, encoded_size, open_encoded
from edge_retrieval.images.pixels import STRIP_BYTES, flattened, out_of_holes, strips
from edge_retrieval.native import Array

PLUGINS = {"JPEG": "Jpeg", "PNG": "Png", "BMP": "Bmp", "WebP": "WebP", "TIFF": "Tiff"}
# A flat picture unpacks to a thousand times its size, so a block must be small to be quick.
POLLED_BLOCK_BYTES = 1 << 13
DEEP_MODES = {"I;16": np.uint16, "I;16B": np.uint16, "I;16L": np.uint16, "I": np.float32, "F": np.float32}


class PillowDecoder(Decoder):
    def __init__(self, encoded: Encoded, format_name: str) -> None:
        self._encoded, self.format = encoded, format_name
        with self.opened() as image:
            self.width, self.height = image.size
            self._mode = image.mode
            self._by_libtiff = getattr(image, "use_load_libtiff", False)
            self.has_alpha: bool = image.has_transparency_data
            self.is_colour = image.mode not in ("1", "L", "LA", *DEEP_MODES)
            self.depth = np.dtype(DEEP_MODES.get(image.mode, np.uint8)).itemsize
            self.exif = exif.parse_exif(image.info.get("exif"))
            self.orientation = exif.orientation(self.exif)
            self._read_header(image)

    def _read_header(self, image: Any) -> None:
        """For what only one format has."""

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        # Image.open would import five plug-ins, and apply a pixel limit lower than ours.
        name = PLUGINS[self.format]
        image_class = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
        with open_encoded(self._encoded) as file:
            yield image_class(file)

    def peak_bytes(self, shrink: int, colour: bool) -> int:
        held = 1 if self._mode in ("1", "L", "P") else 4
        # libwebp keeps two canvases and hands Pillow a third. It and libtiff hold the whole file.
        copies = 4 if self.format == "WebP" else 2 if self._by_libtiff else 1
        file_bytes = encoded_size(self._encoded) * (copies > 1)
        return self.width * self.height * (held * copies + self.depth * (3 if colour else 1)) + file_bytes + STRIP_BYTES

    @property
    def polls(self) -> bool:
        return self.format != "WebP" and not self._by_libtiff

    def decode(self, request: Request) -> Array:
        with self.opened() as image:
            return self._pixels(image, request)

    def _pixels(self, image: Any, request: Request) -> Array:
        colour, poll = request.colour, request.poll
        if poll:
            _poll_between_reads(image, poll)
        image.load()
        width, height = image.size
        out = np.empty((height, width, 3) if colour else (height, width), DEEP_MODES.get(image.mode, np.uint8))
        mode = image.mode if image.mode in DEEP_MODES else "RGBA" if self.has_alpha else "RGB" if colour else "L"
        for rows in strips(height, width):
            if poll:
                poll()
            strip = image.crop((0, rows.start, width, rows.stop))
            values = np.asarray(strip if strip.mode == mode else strip.convert(mode))
            out[rows] = flattened(values, colour) if mode == "RGBA" else values
        return out_of_holes(out)


class JpegDecoder(PillowDecoder):
    """libjpeg scales by 1/2, 1/4 or 1/8 as it decodes, and skips the colour when grey is asked for."""

    def _read_header(self, image: Any) -> None:
        sampling = [across * down for _, across, down, _ in image.layer]
        # A progressive file is held whole, as two bytes a coefficient, whatever the scale.
        held = 2 * self.width * self.height * sum(sampling) // max(sampling)
        self._coefficient_bytes = held if image.info.get("progressive") else 0

    def cheap_shrink(self, at_most: float, colour: bool) -> int:
        return next((shrink for shrink in (8, 4, 2) if shrink <= min(at_most, self.width, self.height)), 1)

    @property
    def polls(self) -> bool:
        return not self._coefficient_bytes  # a progressive file becomes pixels only after its last read

    def peak_bytes(self, shrink: int, colour: bool) -> int:
        pixels = (self.width // shrink + 1) * (self.height // shrink + 1)
        per_pixel = 7 if colour or self._mode == "CMYK" else 2
        return self._coefficient_bytes + pixels * per_pixel + 64 * self.width + min(8 * pixels, STRIP_BYTES)

    def decode(self, request: Request) -> Array:
        with self.opened() as image:
            image.draft("RGB" if request.colour else "L", (self.width // request.shrink, self.height // request.shrink))
            return self._pixels(image, request)


def _poll_between_reads(image: Any, poll: Callable[[], None]) -> None:
    """Pillow feeds its decoder through `load_read`, where a format has one, a block at a time."""
    read = getattr(image, "load_read", image.fp.read)

    def polled(length: int) -> bytes:
        poll()
        return read(length)

    image.load_read, image.decodermaxblock = polled, POLLED_BLOCK_BYTES
