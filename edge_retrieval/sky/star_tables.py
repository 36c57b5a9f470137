"""Tables of stars that users bring, as CSV or FITS: pixels to be solved, or a catalogue to build a pack from."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_retrieval.errors import InputError
from edge_retrieval.images.decoder import plain_path
from edge_retrieval.images.opening import read_head
from edge_retrieval.native import F64_1D, F64_2D
from edge_retrieval.sky.catalogue import Catalogue
from edge_retrieval.sky.hints import parse_angle
from edge_retrieval.tables import Row, column_key, read_table

Columns = Mapping[str, Sequence[str]]

PIXEL_COLUMNS: Columns = {
    "x": ("x_image", "xwin_image", "xcentroid", "x_px", "column"),
    "y": ("y_image", "ywin_image", "ycentroid", "y_px", "row"),
    "flux": ("flux_auto", "brightness", "intensity"),
    "mag": ("mag_auto", "magnitude"),
}
CATALOGUE_COLUMNS: Columns = {
    "ra": ("ra_deg", "ra_icrs", "raj2000", "right ascension"),
    "dec": ("dec_deg", "de_deg", "de_icrs", "dej2000", "decj2000", "declination"),
    "mag": ("magnitude", "phot_g_mean_mag", "gmag", "vmag"),
    "pmra": (),
    "pmdec": ("pmde",),
    "epoch": ("ref_epoch",),
}
# No picture yields a longer list, so a longer one is a mistake.
MAX_LISTED_STARS = 1_000_000
# Gaia's third release, from which most such tables come.
DEFAULT_EPOCH = 2016.0
_ROWS_AT_ONCE = 1 << 16
_FITS_SIGNATURE = b"SIMPLE  ="


@dataclass(frozen=True, eq=False)
class StarTable:
    xy: F64_2D  # counted from 0
    flux: F64_1D | None
    size: tuple[int, int] | None  # the picture's width and height, if the file says
    header: dict[str, Any]


def read_columns(path: str, columns: Columns, required: Sequence[str]) -> dict[str, F64_1D]:
    """Those of the columns that a list of stars has, whole. `columns` maps each name to its other headings."""
    pieces: list[dict[str, F64_1D]] = []
    for piece in _pieces(path, columns, required):
        pieces.append(piece)
        if sum(len(each[required[0]]) for each in pieces) > MAX_LISTED_STARS:
            raise InputError(f"{path}: has over {MAX_LISTED_STARS:,} stars; the brightest few hundred are enough")
    if not pieces:
        return {name: np.empty(0) for name in required}
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def read_star_table(path: str) -> StarTable:
    """A FITS table counts pixels from 1, as FITS does; a CSV file from 0, as everything else here does."""
    is_fits, columns = _is_fits(path), read_columns(path, PIXEL_COLUMNS, ("x", "y"))
    xy = np.column_stack([columns["x"], columns["y"]]) - is_fits
    flux = columns.get("flux", 10 ** (-0.4 * columns["mag"].clip(-99, 99)) if "mag" in columns else None)
    header = _fits_header(path) if is_fits else {}
    size = header.get("IMAGEW"), header.get("IMAGEH")
    known = all(isinstance(side, int | float) for side in size)
    return StarTable(xy, flux, (int(size[0]), int(size[1])) if known else None, header)  # type: ignore[arg-type]


def read_catalogue_table(path: str | os.PathLike[str]) -> Iterator[Catalogue]:
    """Rows that lack a position or a magnitude, as some of Gaia's do, are left out."""
    path, count = os.fspath(path), 0
    for piece in _pieces(path, CATALOGUE_COLUMNS, ("ra", "dec", "mag")):
        whole = np.isfinite(piece["ra"] + piece["dec"] + piece["mag"])
        ra, dec, magnitude = (piece[name][whole] for name in ("ra", "dec", "mag"))
        if (stray := (np.abs(ra) > 360) | (np.abs(dec) > 90)).any():
            raise InputError(f"{path}: ra {ra[stray][0]:g}, dec {dec[stray][0]:g} is not on the sky; give degrees")
        motion = np.column_stack([piece.get(name, 0 * piece["ra"])[whole] for name in ("pmra", "pmdec")])
        epoch = np.nan_to_num(piece["epoch"][whole], nan=DEFAULT_EPOCH) if "epoch" in piece else DEFAULT_EPOCH
        count += len(ra)
        yield Catalogue(ra, dec, magnitude, np.nan_to_num(motion, posinf=0, neginf=0), epoch)
    if not count:
        raise InputError(f"{path}: has no row with ra, dec and mag")


def _is_fits(path: str) -> bool:
    return read_head(path, path).startswith(_FITS_SIGNATURE)


def _pieces(path: str, columns: Columns, required: Sequence[str]) -> Iterator[dict[str, F64_1D]]:
    """Runs of rows, as the columns that the file has, with NaN for an empty cell."""
    if _is_fits(path):
        yield from _fits_pieces(path, columns, required)
        return
    rows = read_table(path, columns, required)
    first = next(rows, None)
    if first is None:
        return
    names, rows = list(dict.fromkeys([*required, *first.cells])), itertools.chain([first], rows)
    while values := [[_cell(row, name) for name in names] for row in itertools.islice(rows, _ROWS_AT_ONCE)]:
        yield dict(zip(names, np.array(values, float).T, strict=True))


def _cell(row: Row, name: str) -> float | None:
    if row.text(name).lower() in ("nan", "null", "--"):  # how archives and astropy write a missing value
        return math.nan
    try:
        return row.number(name)
    except InputError:
        if name not in ("ra", "dec"):
            raise
    try:
        return parse_angle(row.text(name), colons_are_hours=name == "ra")
    except InputError as error:
        raise row.error(str(error)) from None


@contextlib.contextmanager
def _fits_table(path: str) -> Iterator[tuple[Any, Any]]:
    """The primary HDU and the first table."""
    import fitsio

    try:
        with plain_path(path) as plain, fitsio.FITS(plain) as file:
            table = next((hdu for hdu in file if hdu.get_exttype() != "IMAGE_HDU"), None)
            if table is None:
                raise InputError(f"{path}: is a FITS file without an image or a table")
            yield file[0], table
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: is a truncated or damaged FITS table ({str(error).splitlines()[0]})") from None


def _fits_header(path: str) -> dict[str, Any]:
    with _fits_table(path) as hdus:
        return {card["name"]: card.get("value") for hdu in hdus for card in hdu.read_header().records()}


def _fits_pieces(path: str, columns: Columns, required: Sequence[str]) -> Iterator[dict[str, F64_1D]]:
    with _fits_table(path) as (_, table):
        present = {column_key(heading): heading for heading in table.get_colnames()}
        found = {
            name: heading
            for name, others in columns.items()
            if (heading := next((present[key] for key in map(column_key, (name, *others)) if key in present), None))
        }
        if missing := [name for name in required if name not in found]:
            raise InputError(f"{path}: its table has no column {' or '.join(missing)}")
        for start in range(0, table.get_nrows(), _ROWS_AT_ONCE):
            rows = table[list(found.values())][start : min(start + _ROWS_AT_ONCE, table.get_nrows())]
            yield {name: rows[heading].astype(float).reshape(len(rows)) for name, heading in found.items()}
