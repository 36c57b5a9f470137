"""`-update`: write the solution into the user's picture."""

import contextlib
import os
import zlib
from collections.abc import Iterable, Iterator

from edge_retrieval.compat.files import same_file, write_whole
from edge_retrieval.compat.fits import headers, writing
from edge_retrieval.errors import InputError
from edge_retrieval.images import Picture
from edge_retrieval.sky.wcs import Cards

# Marks a FITS file as nothing but a copy of the picture beside it, which a later run may therefore replace.
CONVERTED = "HISTORY Converted from a picture by edge-retrieval."
GZIP_FORMAT = 31


def update(picture: Picture, path: str, cards: Cards) -> None:
    """A FITS file is replaced in one step. Any other picture stays, and gets a FITS copy beside it."""
    if picture.format == "FITS":
        target, chunks = path, writing.copy_with_wcs(path, headers.image_hdu(path), cards)
        if headers.is_gzipped(path):
            chunks = _gzipped(chunks)
    else:
        target = f"{os.path.splitext(path)[0]}.fits"
        if os.path.lexists(target) and (same_file(target, path) or not _is_converted(target)):
            raise InputError(f"{target}: exists and was not made by -update, so it will not be replaced")
        chunks = writing.image_file(picture.colour().pixels[::-1], [*writing.card_lines(cards), CONVERTED])
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise InputError(f"{target}: is read-only")
    write_whole(target, chunks, durable=True)


def _is_converted(path: str) -> bool:
    """A program that has saved the file since has added cards after the mark."""
    with contextlib.suppress(InputError):
        return headers.read_hdu(path, 0).cards[-1].rstrip() == CONVERTED
    return False


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=GZIP_FORMAT)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()
