"""A picture whose header has been read, and whose pixels are decoded when asked for, no larger than needed."""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from edge_retrieval.errors import InputError
from edge_retrieval.images import exif
from edge_retrieval.images.decoder import Decoder, Request
from edge_retrieval.images.pixels import binned, eight_bit
from edge_retrieval.images.raster import Raster
from edge_retrieval.native import Array
from edge_retrieval.storage.headroom import release_library_pages, release_pack_pages
from edge_retrieval.storage.memory import Budget

# A smaller picture decodes too quickly to be worth a thread.
LONG_DECODE_PIXELS = 1 << 20


@contextlib.contextmanager
def naming_faults(name: str, format_name: str) -> Iterator[None]:
    """Decoding libraries raise all sorts of exceptions at a bad file; the user gets one line."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except MemoryError:
        raise InputError(f"{name}: there is not enough memory to decode it") from None
    except Exception as error:
        detail = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"{name}: is a truncated or damaged {format_name} file ({detail})") from error


class Picture:
    """`width`, `height` and all rasters are as a viewer shows the picture. A Bayer mosaic comes as grey pixels."""

    def __init__(self, name: str, decoder: Decoder, budget: Budget, upright: bool = True) -> None:
        self.name, self.budget, self._decoder = name, budget, decoder
        self.format, self.is_colour = decoder.format, decoder.is_colour
        self.fits_header: dict[str, Any] = decoder.fits_header or {}
        self.orientation = decoder.orientation if upright else 1
        size = (decoder.width, decoder.height)
        self.width, self.height = size[::-1] if self.orientation >= 5 else size
        # The last grey and the last colour decode, with their reductions: a later pass often wants the same again.
        self._decoded: dict[bool, tuple[int, Array]] = {}

    @functools.cached_property
    def exif(self) -> dict[int, Any]:
        """The main and the camera tags, by number."""
        return exif.camera_tags(self._decoder.exif)

    @functools.cached_property
    def gps(self) -> tuple[float, float] | None:
        return exif.gps_position(self._decoder.exif)

    def grey(self, shrink: int = 1, despeckle: bool = False, poll: Callable[[], None] | None = None) -> Raster:
        """Brightness, averaged over squares of shrink x shrink pixels, with its values unchanged.

        It is uint8, uint16 or finite float32. For a JPEG, 2, 4 and 8 cost far less than other reductions.
        `despeckle` leaves hot pixels out of the averages. `poll` is called during the decode, and may raise to end it.
        """
        first = self._first_shrink(shrink)
        decoded = self._decode(Request(first, False, despeckle, poll), self.grey_bytes(shrink))
        pixels = binned(decoded, shrink // first, despeckle and first == 1, poll)
        return self._upright(Raster.from_corner(pixels, shrink, shrink))

    def grey_bytes(self, shrink: int = 1) -> int:
        """The memory that `grey` would take, for choosing a reduction that fits the budget."""
        first, pixels = self._first_shrink(shrink), self.width * self.height // shrink**2
        copies = (4 if first < shrink else 0) + (4 if self.orientation > 1 else 0)
        return self._decode_bytes(first, False) + pixels * copies

    def colour(self) -> Raster:
        """RGB at full size, or grey if the picture is, with its values unchanged."""
        if not self.is_colour:
            return self.grey()
        turned_copy = 3 * self._decoder.depth * self.width * self.height * (self.orientation > 1)
        return self._upright(
            Raster.from_corner(self._decode(Request(1, True), self._decode_bytes(1, True) + turned_copy), 1, 1)
        )

    def fitted(self, max_side: int, colour: bool = False) -> Raster:
        """An 8-bit grey or RGB copy, reduced where needed so that its longer side is `max_side`."""
        import cv2

        decoder, in_colour = self._decoder, colour and self.is_colour
        reduction = max(1, max(self.width, self.height) / max_side)
        size = (max(1, round(decoder.width / reduction)), max(1, round(decoder.height / reduction)))
        # HEIC keeps a small colour copy, from which grey comes without a second slow decode.
        in_colour |= self.is_colour and decoder.cheap_shrink(reduction, True) > decoder.cheap_shrink(reduction, False)
        first = decoder.cheap_shrink(reduction, in_colour)
        result_bytes = math.prod(size) * (3 if colour else 1) * (decoder.depth + 2)
        pixels = self._decode(Request(first, in_colour), self._decode_bytes(first, in_colour) + result_bytes)
        scale_x, scale_y = first * pixels.shape[1] / size[0], first * pixels.shape[0] / size[1]
        if pixels.shape[1::-1] != size:
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        pixels = eight_bit(pixels)
        if in_colour and not colour:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if colour and not in_colour:
            pixels = np.repeat(pixels[..., None], 3, axis=2)
        return self._upright(Raster.from_corner(pixels, scale_x, scale_y))

    def forget_pixels(self) -> None:
        """Free what was kept for later passes."""
        self._decoded.clear()

    def _first_shrink(self, shrink: int) -> int:
        """The part of a reduction that the decoder makes."""
        cheap = self._decoder.cheap_shrink
        return next(part for part in range(shrink, 0, -1) if shrink % part == 0 and cheap(part, False) == part)

    def _is_decoded(self, shrink: int, colour: bool) -> bool:
        return colour in self._decoded and self._decoded[colour][0] == shrink

    def _decode_bytes(self, shrink: int, colour: bool) -> int:
        return 0 if self._is_decoded(shrink, colour) else self._decoder.peak_bytes(shrink, colour)

    def _decode(self, request: Request, peak_bytes: int) -> Array:
        shrink, colour = request.shrink, request.colour
        if not self._is_decoded(shrink, colour):
            self._decoded.pop(colour, None)
            if not self.budget.fits(peak_bytes):
                self.forget_pixels()
                if self.budget.mb is not None:
                    # A decode needs no pack and little of the resident code, and is over before a search does.
                    release_pack_pages()
                    release_library_pages(code_only=threading.active_count() > 1)
        self.budget.require(peak_bytes, f"{self.name}: decoding its {self.width}x{self.height} {self.format}")
        if not self._is_decoded(shrink, colour):
            with naming_faults(self.name, self.format):
                pixels = self._run_decoder(request)
            if request.despeckle and shrink > 1:  # not the file's own values, so not for a later caller
                return pixels
            self._decoded[colour] = shrink, pixels
        return self._decoded[colour][1]

    def _run_decoder(self, request: Request) -> Array:
        if request.poll is None or self._decoder.polls or self.width * self.height < LONG_DECODE_PIXELS:
            return self._decoder.decode(request)
        from edge_retrieval.images.aside import run_aside

        return run_aside(lambda: self._decoder.decode(request._replace(poll=None)), request.poll)

    def _upright(self, raster: Raster) -> Raster:
        return raster.upright(self.orientation, self.width, self.height)
