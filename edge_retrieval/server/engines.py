"""The engines that the server answers with, and the pack behind them, which may change on disk at any time."""

import sys
import threading
from http import HTTPStatus
from pathlib import Path

from edge_retrieval.errors import InputError, PackError, one_line
from edge_retrieval.guide.finder import GuideFinder
from edge_retrieval.guide.geography import Position
from edge_retrieval.images import Picture, open_picture
from edge_retrieval.locator import Located, Locator
from edge_retrieval.server import footprint
from edge_retrieval.server.refusal import Refusal
from edge_retrieval.sky.solver import Solver
from edge_retrieval.storage.memory import MB, Budget

# A picture is large if decoding it takes this much, even at the strongest reduction that a format makes cheaply.
LARGE_DECODE_BYTES, CHEAPEST_SHRINK = 16 * MB, 8


class Engines:
    """Search on the worker's thread alone. A finder's `pack` and `guide` may be read on any thread."""

    def __init__(self, pack: Path | None, budget: Budget, sky_pack: Path | None = None) -> None:
        self.pack, self.budget, self._sky_pack = pack, budget, sky_pack
        self.has_sky = True
        self._locator = Locator(pack, budget.mb, sky_pack)
        self._reopening = threading.Lock()
        self._last_fault = ""

    @property
    def solver(self) -> Solver:
        if not self.has_sky:
            raise PackError("this server has no sky pack")
        # Only one engine's pack is resident at a time.
        if self._locator.finder:
            self._locator.finder.pack.reader.release()
        return self._locator.solver

    def load(self) -> None:
        """Open the sky pack, or build it, now and not during somebody's first request."""
        try:
            _ = self.solver
        except PackError as error:
            # A guide is of use without the sky, where there is no folder to build the default pack in.
            if self.pack is None or self._sky_pack is not None:
                raise
            print(f"{one_line(error)}; serving without the sky", file=sys.stderr, flush=True)
            self.has_sky = False

    def open(self, body: bytes) -> Picture:
        """A picture to ask about, with room made for it if it is a large one."""
        picture = open_picture(body, self.budget)
        if picture.grey_bytes(CHEAPEST_SHRINK) > LARGE_DECODE_BYTES:
            self._shrink()
        return picture

    def tidy(self) -> None:
        """Call it after each job."""
        if footprint.is_swollen():
            self._shrink()

    def locate(self, picture: Picture, near: Position | None, kind: str | None) -> Located:
        """With the engine of this kind, or else with whichever fits."""
        if kind == "sky":
            return Located("sky", self.solver.solve(picture))
        if kind == "photo" or not self.has_sky:
            return Located("photo", self.finder.find(picture, near=near))
        if self.pack:
            self._locator.finder = self.finder
        return self._locator.locate(picture, near)

    @property
    def finder(self) -> GuideFinder:
        """Of the pack as it is now. A query that is under way ends on the pack that it began with."""
        if self.pack is None or self._locator.finder is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "this server was started without a pack")
        with self._reopening:
            if not self._locator.finder.pack.reader.is_current():
                self._locator.finder = self._reopened(self.pack)
            return self._locator.finder

    def _shrink(self) -> None:
        engines = (self._locator.finder, self._locator.solver if self.has_sky else None)
        footprint.shrink([engine.pack.reader for engine in engines if engine])

    def _reopened(self, pack: Path) -> GuideFinder:
        try:
            finder = GuideFinder(pack, self.budget.mb)
        except InputError as error:
            # The old pack is no fallback: a plain copy writes over the very bytes that it would read.
            if str(error) != self._last_fault:
                print(f"{one_line(error)}; waiting for it", file=sys.stderr, flush=True)
            self._last_fault = str(error)
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the pack is being replaced; try again in a moment") from None
        self._last_fault = ""
        return finder
