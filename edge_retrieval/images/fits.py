"""FITS through fitsio: plain, tile-compressed or gzipped, in the first HDU that holds an image."""

import contextlib
import gzip
import os
from collections.abc import Callable, Iterator
from typing import Any

import fitsio
import numpy as np

from edge_retrieval.errors import InputError
from edge_retrieval.images.decoder import Decoder, Encoded, NoImageError, Request, open_encoded, plain_path
from edge_retrieval.images.pixels import LUMA, STRIP_BYTES, binned, out_of_holes, strips
from edge_retrieval.native import Array

# A gzipped file is inflated only this far to find its image's header, so that an oversized one is refused quickly.
HEADER_SEARCH_BYTES = (2880 * 64, 2880 * 4096)
# What a gzipped file may inflate to: 250 megapixels of float colour.
MAX_INFLATED_BYTES = 3_000_000_000


class FitsDecoder(Decoder):
    format = "FITS"

    def __init__(self, encoded: Encoded, gzipped: bool) -> None:
        self._encoded, self._gzipped = encoded, gzipped
        for reach in HEADER_SEARCH_BYTES if gzipped else (0,):
            with self._opened(reach) as file:
                hdu = next((hdu for hdu in file if _holds_picture(hdu)), None)
                if hdu is not None:
                    self._read_header(file[0], hdu)
                    return
        raise NoImageError("is a FITS file without an image")

    def _read_header(self, primary: Any, hdu: Any) -> None:
        self._number, self._end = hdu.get_extnum(), hdu.get_offsets()["data_end"]
        # read_header would parse every card again in Python, which takes longer than solving the picture.
        records = [*primary.read_header_list(), *(hdu.read_header_list() if self._number else ())]
        self.fits_header = {record["name"]: record["value"] for record in records if record["name"]}
        self._dims = dims = [int(length) for length in hdu.get_dims()]
        self._interleaved = len(dims) == 3 and dims[2] == 3 and dims[0] > 3
        self.height, self.width = dims[:2] if self._interleaved else dims[-2:]
        self.is_colour = self._interleaved or (len(dims) > 2 and dims[-3] == 3)
        cards = self.fits_header
        plain = (cards.get("ZBITPIX", cards["BITPIX"]), cards.get("BZERO", 0), cards.get("BSCALE", 1))
        self.depth = 4 if "BLANK" in cards else {(8, 0, 1): 1, (16, 32768, 1): 2}.get(plain, 4)
        tile_pixels = cards.get("ZTILE1", self.width) * cards.get("ZTILE2", 1)
        # CFITSIO keeps a row of decompressed tiles.
        self._tile_bytes = 16 * max(tile_pixels, self.width * cards.get("ZTILE2", 1))
        if self._gzipped and self._end > MAX_INFLATED_BYTES:
            raise InputError(f"inflates to {self._end / 1e9:.0f} GB; the limit is {MAX_INFLATED_BYTES / 1e9:.0f}")

    @contextlib.contextmanager
    def _opened(self, reach: int, poll: Callable[[], None] | None = None) -> Iterator[Any]:
        with contextlib.ExitStack() as stack:
            encoded = stack.enter_context(self._inflated(reach, poll)) if self._gzipped else self._encoded
            yield stack.enter_context(fitsio.FITS(stack.enter_context(plain_path(encoded))))

    @contextlib.contextmanager
    def _inflated(self, length: int, poll: Callable[[], None] | None) -> Iterator[str]:
        with (
            open(os.memfd_create("inflated"), "w+b", buffering=0) as plain,
            open_encoded(self._encoded) as file,
            gzip.open(file) as stream,
        ):
            # One byte more than is needed reaches the end of most files, where gzip tests its checksum.
            while chunk := stream.read(min(1 << 20, length + 1 - plain.tell())):
                plain.write(chunk)
                if poll:
                    poll()
            plain.truncate(min(length, plain.tell()))
            yield f"/proc/self/fd/{plain.fileno()}"

    def cheap_shrink(self, at_most: float, colour: bool) -> int:
        return max(1, int(min(at_most, self.width, self.height)))

    def peak_bytes(self, shrink: int, colour: bool) -> int:
        pixels = (self.width // shrink) * (self.height // shrink) * (3 if colour else 1)
        per_pixel = self.depth if shrink == 1 and self.depth < 4 else 6
        return pixels * per_pixel + self._end * self._gzipped + self._tile_bytes + 2 * STRIP_BYTES

    @property
    def polls(self) -> bool:
        return True

    def decode(self, request: Request) -> Array:
        shrink, colour, despeckle, poll = request
        dtype = {1: np.uint8, 2: np.uint16}.get(self.depth, np.float32) if shrink == 1 else np.float32
        height, width = self.height // shrink, self.width // shrink
        out = np.empty((height, width, 3) if colour else (height, width), dtype)
        with self._opened(self._end, poll) as file, np.errstate(all="ignore"):
            for rows in strips(height * shrink, self.width, shrink):
                if poll:
                    poll()
                strip = self._read(file[self._number], rows)
                if self.is_colour and not colour:
                    strip = strip.astype(np.float32) @ LUMA
                out[rows.start // shrink : rows.stop // shrink] = binned(strip, shrink, despeckle)
        return out_of_holes(out)

    def _read(self, hdu: Any, rows: slice) -> Array:
        """These rows of the colour planes, or of the first plane of any other cube."""
        if self._interleaved:
            strip = hdu[rows, :, :]
        else:
            planes = [slice(0, 1)] * (len(self._dims) - 2)
            if self.is_colour:
                planes[-1] = slice(0, 3)
            strip = hdu[(*planes, rows, slice(None))].reshape(-1, rows.stop - rows.start, self.width)
            strip = strip.transpose(1, 2, 0) if self.is_colour else strip[0]
        cards = self.fits_header or {}
        if isinstance(cards.get("BLANK"), int):
            strip = np.where(strip == cards["BLANK"] * cards.get("BSCALE", 1) + cards.get("BZERO", 0), np.nan, strip)
        return strip


def _holds_picture(hdu: Any) -> bool:
    return hdu.get_exttype() == "IMAGE_HDU" and len(hdu.get_dims()) >= 2 and all(hdu.get_dims())
