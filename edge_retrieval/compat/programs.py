"""The programs that are stood in for."""

import importlib
import sys
from collections.abc import Sequence

from edge_retrieval.errors import InputError, one_line

# The module and the function of each. Only the one that runs is imported.
PROGRAMS = {
    "solve-field": ("astrometry.solve_field", "main"),
    "wcsinfo": ("astrometry.wcsinfo", "main"),
    "wcs-xy2rd": ("astrometry.convert", "xy2rd"),
    "wcs-rd2xy": ("astrometry.convert", "rd2xy"),
    "image2xy": ("astrometry.image2xy", "main"),
    "astap": ("astap.program", "astap"),
    "astap_cli": ("astap.program", "astap_cli"),
}
# What Astrometry.net's programs exit with on bad input. ASTAP's statuses are its own affair.
BAD_INPUT = 255


def run_program(name: str, argv: Sequence[str]) -> int:
    module, function = PROGRAMS[name]
    try:
        return getattr(importlib.import_module(f"edge_retrieval.compat.{module}"), function)(argv)
    except BrokenPipeError:
        raise
    except (InputError, OSError) as error:
        return complain(name, error)


def complain(name: str, error: Exception) -> int:
    print(f"{name}: {one_line(error)}", file=sys.stderr, flush=True)
    return BAD_INPUT
