"""`solve IMAGE...`: where on the sky?"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from edge_retrieval.answers import NoMatch
from edge_retrieval.cli.queries import OutputNames, add_query_arguments, answer_each, positive_number
from edge_retrieval.errors import InputError
from edge_retrieval.images import Picture, open_picture
from edge_retrieval.images.decoder import NoImageError
from edge_retrieval.images.opening import picture_format, read_head
from edge_retrieval.reports.sky import as_json, as_text
from edge_retrieval.sky.hints import Hints, header_hints, parse_angle, parse_date, parse_fov
from edge_retrieval.sky.solution import Solution
from edge_retrieval.sky.solver import Solver
from edge_retrieval.sky.wcs import wcs_file
from edge_retrieval.storage.memory import Budget

Value = TypeVar("Value")

# A line that holds two numbers with a separator between them, or headings for x and y.
_LIST_LINE = re.compile(rb'(?im)\d"?[ ,;\t|]+"?\d[\d.,;\t|" e+-]{4,}\r?$|\bx"? *[,;\t|] *"?y\b')


def flag_type(parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """Lets argparse put the flag's name before the cause."""

    def parsed(text: str) -> Value:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parsed


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*([1-9]\d{0,8})\s*[x×,*]\s*([1-9]\d{0,8})\s*", text, re.IGNORECASE)):
        raise InputError(f"{text!r} is not a size; write it as 1920x1080")
    return int(sides[1]), int(sides[2])


def configure(parser: argparse.ArgumentParser) -> None:
    add_query_arguments(parser)
    parser.add_argument("--wcs", type=Path, metavar="DIR", help="write each solution there, as a FITS header NAME.wcs")
    parser.add_argument("--pack", metavar="PACK", help="a sky pack from build-sky, in place of the default one")
    parser.add_argument("--track", action="store_true", help="the images are a sequence: try the last solution first")
    parser.add_argument("--timeout", type=positive_number, metavar="SECONDS", help="give up on an image after this")
    parser.add_argument("--size", type=flag_type(_size), metavar="WxH", help="for a star list: its picture's size")
    hints = parser.add_argument_group("hints", "None is needed. They say where to look first, and may be wrong.")
    right_ascension = flag_type(lambda text: parse_angle(text, colons_are_hours=True))
    hints.add_argument("--ra", type=right_ascension, help="degrees (83.82) or hours (5:35:17, 5h35m)")
    hints.add_argument("--dec", type=flag_type(parse_angle), help="degrees (-5.39, -5:23:28)")
    hints.add_argument("--radius", type=flag_type(parse_angle), help="how far from there the centre may be (2, 30')")
    hints.add_argument("--fov", type=flag_type(parse_fov), help="degrees along the longer side (10), or a range (8:30)")
    hints.add_argument("--date", type=flag_type(parse_date), help="when it was taken (2025-03-14), for proper motion")


class _Run:
    """Solves the images of one command line, in order."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._hints = Hints(args.ra, args.dec, args.radius, args.fov, date=args.date)
        self._solver = Solver(args.pack, args.memory)
        self._names = OutputNames(args.images)
        self._previous: Solution | None = None
        self._picture: Picture | None = None

    def ask(self, image: str) -> Solution | NoMatch:
        self._picture = _open_unless_star_list(image, self._solver.budget)
        if self._picture is None:
            answer = self._solve_table(image)
        else:
            answer = self._solver.solve(self._picture, self._hints, self._args.timeout, previous=self._previous)
        if self._args.track and isinstance(answer, Solution):
            self._previous = answer
        return answer

    def _solve_table(self, path: str) -> Solution | NoMatch:
        from edge_retrieval.sky.star_tables import read_star_table

        table = read_star_table(path)
        size = self._args.size or table.size
        if size is None:
            raise InputError(f"{path}: a list of stars needs the size of its picture, as --size 1920x1080")
        hints = self._hints.over(header_hints(table.header))
        (width, height), timeout = size, self._args.timeout
        try:
            return self._solver.solve_stars(
                table.xy, width, height, table.flux, hints, timeout, previous=self._previous
            )
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, image: str, solution: Solution) -> None:
        if self._args.wcs:
            self._names.claim(self._args.wcs, image, ".wcs").write_bytes(wcs_file(solution.wcs))
        if self._args.annotate:
            from edge_retrieval.sky.annotate import annotate

            self._solver.pack.reader.release()
            annotate(self._picture, solution).save(
                self._names.claim(self._args.annotate, image, ".annotated.jpg"), quality=92
            )


def _open_unless_star_list(path: str, budget: Budget) -> Picture | None:
    """A list of stars is text with rows of numbers, or a FITS file without an image."""
    head = read_head(path, path)
    if not picture_format(head) and _LIST_LINE.search(head.replace(b"\0", b"")):  # the zeros are those of UTF-16
        return None
    try:
        return open_picture(path, budget)
    except NoImageError:
        return None


def run(args: argparse.Namespace) -> int:
    solving = _Run(args)
    return answer_each(args, solving.ask, as_json, as_text, solving.save)
