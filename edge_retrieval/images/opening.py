"""Tell a picture's format from its first bytes, and read its header."""

import os
import re
import stat
import zlib

import numpy as np

from edge_retrieval.errors import InputError
from edge_retrieval.images.array import ArrayDecoder
from edge_retrieval.images.decoder import Decoder, Encoded
from edge_retrieval.images.lossless import PngDecoder, TiffDecoder
from edge_retrieval.images.picture import Picture, naming_faults
from edge_retrieval.images.pillow import JpegDecoder, PillowDecoder
from edge_retrieval.native import Array
from edge_retrieval.storage.memory import Budget

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Array | Picture

MAX_PIXELS = 250_000_000
# Enough for a gzip header with a long name, and the first block after it.
HEAD_BYTES = 4096
GZIP = b"\x1f\x8b"
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "FITS": rb"SIMPLE  =",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "WebP": rb"RIFF....WEBP",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
}


def open_picture(source: Source, budget: Budget | None = None, name: str = "", upright: bool = True) -> Picture:
    """Open a path, the bytes of a file, or an array (grey, RGB or RGBA). An open picture is returned as it is.

    `name` is what errors call it. With `upright=False`, the EXIF orientation of a JPEG, PNG or WebP is ignored.
    """
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        name, decoder = name or "the array", ArrayDecoder(source)
        return _checked(Picture(name, decoder, budget or Budget()))
    encoded = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else os.fspath(source)
    name = name or (encoded if isinstance(encoded, str) else "the picture")
    head = encoded[:HEAD_BYTES] if isinstance(encoded, bytes) else read_head(encoded, name)
    if not head:
        raise InputError(f"{name}: is empty")
    format_name = picture_format(head)
    if format_name is None:
        raise InputError(f"{name}: is not a picture ({', '.join(SIGNATURES)})")
    with naming_faults(name, format_name):
        opened = _decoder(encoded, format_name, gzipped=head.startswith(GZIP))
    return _checked(Picture(name, opened, budget or Budget(), upright))


def read_head(path: str, name: str) -> bytes:
    """The first bytes of a file, for `picture_format`."""
    try:
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):
            raise InputError(f"{name}: is {'a folder' if stat.S_ISDIR(mode) else 'a pipe or device'}, not a file")
        with open(path, "rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None


def picture_format(head: bytes) -> str | None:
    if head.startswith(GZIP):
        try:
            return "FITS" if zlib.decompressobj(wbits=31).decompress(head, 9) == SIGNATURES["FITS"] else None
        except zlib.error:
            return None
    return next((name for name, pattern in SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def _decoder(encoded: Encoded, format_name: str, gzipped: bool) -> Decoder:
    if format_name == "FITS":
        from edge_retrieval.images.fits import FitsDecoder

        return FitsDecoder(encoded, gzipped)
    if format_name == "HEIC":
        from edge_retrieval.images.heic import HeicDecoder

        return HeicDecoder(encoded)
    if format_name == "TIFF":
        return TiffDecoder(encoded)
    return {"JPEG": JpegDecoder, "PNG": PngDecoder}.get(format_name, PillowDecoder)(encoded, format_name)


def _checked(picture: Picture) -> Picture:
    pixels = picture.width * picture.height
    if pixels <= 0:
        raise InputError(f"{picture.name}: has no pixels")
    if pixels > MAX_PIXELS:
        raise InputError(f"{picture.name}: has {pixels / 1e6:,.0f} megapixels; the limit is {MAX_PIXELS // 10**6}")
    return picture
