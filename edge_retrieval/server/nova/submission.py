"""From the options and the file of an upload to the field that it asks to have solved."""

import contextlib
import io
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from edge_retrieval.compat.astrometry.field import Field, Request, list_field, open_field
from edge_retrieval.errors import InputError
from edge_retrieval.images.opening import HEAD_BYTES, picture_format
from edge_retrieval.native import F64_2D
from edge_retrieval.server.nova.forms import MAX_JSON_BYTES, Form
from edge_retrieval.sky.star_tables import read_star_table
from edge_retrieval.storage.memory import Budget

# Whether each `parity` means a mirrored picture.
PARITIES = {0: True, 1: False}


def request_of(options: Mapping[str, Any]) -> Request:
    def number(key: str) -> float | None:
        if options.get(key) in (None, ""):
            return None
        try:
            value = float(options[key])
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{key} is not a number")
        return value

    def whole_number(key: str) -> int | None:
        return None if (value := number(key)) is None else int(value)

    low, high = number("scale_lower"), number("scale_upper")
    if options.get("scale_type") != "ul" and (estimate := number("scale_est")):
        error = (number("scale_err") or 0) / 100
        low, high = estimate * (1 - error), estimate * (1 + error)
    parity = whole_number("parity")
    return Request(
        scale_low=low,
        scale_high=high,
        scale_units=str(options.get("scale_units") or "degwidth")[:40],
        ra=number("center_ra"),
        dec=number("center_dec"),
        radius=number("radius"),
        mirrored=None if parity is None else PARITIES.get(parity),
        invert=options.get("invert") is True,
        width=whole_number("image_width"),
        height=whole_number("image_height"),
        sip_order=whole_number("tweak_order"),
    )


def listed_stars(options: Mapping[str, Any]) -> F64_2D:
    try:
        xy = np.array([options["x"], options["y"]], float).T
    except (KeyError, TypeError, ValueError, OverflowError):
        xy = np.empty(0)
    if xy.ndim != 2:
        raise InputError("give a file, or x and y as two lists of numbers of the same length")
    return xy


@contextlib.contextmanager
def uploaded_field(form: Form, request: Request, budget: Budget) -> Iterator[Field]:
    """The file is given a path that leads to memory, not to the disk."""
    with open(os.memfd_create("upload"), "w+b") as file:
        file.write(form.file or b"")
        file.flush()
        path, head = f"/proc/self/fd/{file.fileno()}", bytes((form.file or b"")[:HEAD_BYTES])
        try:
            if head and not picture_format(head) and file.tell() <= MAX_JSON_BYTES:
                yield _text_field(bytes(form.file or b""), path, request)
            else:
                yield open_field(path, request, budget, guess_size=True)
        except InputError as error:
            raise type(error)(str(error).replace(path, form.filename)) from None


def _text_field(data: bytes, path: str, request: Request) -> Field:
    """Bare rows of x and y, brightest first; or a CSV file whose header names them."""
    lines = [line.partition("#")[0] for line in io.StringIO(data.decode("utf-8-sig", "replace"), None)]
    rows = [_cells(line) for line in lines if _cells(line)]
    with contextlib.suppress(ValueError):
        return list_field(np.array([(float(x), float(y)) for x, y, *_ in rows]).reshape(-1, 2), None, request)
    try:
        table = read_star_table(path)
    except InputError as error:
        raise InputError(f"no picture, and no list of stars: {error}") from None
    return list_field(table.xy, table.flux, request)


def _cells(line: str) -> list[str]:
    """Beside semicolons or tabs, a comma is a decimal one."""
    return line.replace(",", "." if ";" in line or "\t" in line else " ").replace(";", " ").split()
