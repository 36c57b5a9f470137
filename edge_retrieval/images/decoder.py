"""What a picture needs from the library that decodes its format."""

import contextlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from edge_retrieval.errors import InputError
from edge_retrieval.native import Array

Encoded = str | bytes  # a path, or the bytes of a file


class NoImageError(InputError):
    """A sound FITS file that holds only tables or headers."""


class Request(NamedTuple):
    """Which pixels are wanted of a decoder."""

    shrink: int  # from `cheap_shrink`
    colour: bool
    despeckle: bool = False  # take out hot pixels, if the decoder does the binning itself
    poll: Callable[[], None] | None = None  # called now and then, if the decoder `polls`; it may raise


def open_encoded(encoded: Encoded) -> BinaryIO:
    return io.BytesIO(encoded) if isinstance(encoded, bytes) else open(encoded, "rb")


def encoded_size(encoded: Encoded) -> int:
    return len(encoded) if isinstance(encoded, bytes) else os.path.getsize(encoded)


@contextlib.contextmanager
def plain_path(encoded: Encoded) -> Iterator[str]:
    """A path for a C library. CFITSIO reads brackets and prefixes in a name as commands; this name has none."""
    with open(os.memfd_create("picture"), "w+b") if isinstance(encoded, bytes) else open(encoded, "rb") as file:
        if isinstance(encoded, bytes):
            file.write(encoded)
            file.flush()
        yield f"/proc/self/fd/{file.fileno()}"


class Decoder(ABC):
    """Made from the header alone. Sizes and pixels are as stored, before any EXIF orientation."""

    format: str
    width: int
    height: int
    is_colour: bool
    orientation = 1
    # Bytes in a decoded grey pixel.
    depth = 1
    # Pillow's Exif, where the file has any.
    exif: Any = None
    fits_header: dict[str, Any] | None = None

    @property
    def polls(self) -> bool:
        """Whether `decode` can be stopped part of the way through."""
        return False

    def cheap_shrink(self, at_most: float, colour: bool) -> int:
        """The largest reduction, up to this one, that the decoder makes for less than decoding at full size."""
        return 1

    @abstractmethod
    def peak_bytes(self, shrink: int, colour: bool) -> int:
        """An upper estimate of the memory that `decode` takes, its result included."""

    @abstractmethod
    def decode(self, request: Request) -> Array:
        """Grey pixels, or RGB, as uint8, uint16 or finite float32."""
