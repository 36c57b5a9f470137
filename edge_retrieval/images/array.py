"""Pixels that the caller has already decoded."""

from edge_retrieval.errors import InputError
from edge_retrieval.images.decoder import Decoder, Request
from edge_retrieval.images.pixels import KEPT_DTYPES, STRIP_BYTES, flattened
from edge_retrieval.native import Array


class ArrayDecoder(Decoder):
    format = "array"

    def __init__(self, pixels: Array) -> None:
        channels = pixels.shape[2] if pixels.ndim == 3 else 1
        if pixels.ndim not in (2, 3) or not 1 <= channels <= 4 or pixels.dtype.kind not in "buif":
            raise InputError(
                f"an array of {pixels.dtype} with shape {pixels.shape} is not a picture: "
                "give numbers as (rows, columns), or (rows, columns, RGB or RGBA)"
            )
        self._pixels = pixels
        self.height, self.width = pixels.shape[:2]
        self.is_colour = channels >= 3
        self.depth = pixels.itemsize if pixels.dtype in KEPT_DTYPES else 4

    def peak_bytes(self, shrink: int, colour: bool) -> int:
        return self.width * self.height * (self.depth + 1) * (3 if colour else 1) + STRIP_BYTES

    def decode(self, request: Request) -> Array:
        return flattened(self._pixels, request.colour)
