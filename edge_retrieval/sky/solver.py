"""The plate solver.

    pixels -> stars (detection) -> quads -> cameras (search) -> evidence (verification) -> Solution

strategy.py decides what is tried in which order.
"""

import os
from collections.abc import Callable, Iterable, Iterator

from numpy.typing import ArrayLike

from edge_retrieval.answers import NoMatch
from edge_retrieval.images import Picture, Source, open_picture
from edge_retrieval.sky import detection
from edge_retrieval.sky.deadline import Deadline, Stopped
from edge_retrieval.sky.hints import Hints, picture_hints
from edge_retrieval.sky.pack import SkyPack
from edge_retrieval.sky.reasons import explain_picture, explain_stars
from edge_retrieval.sky.search import Tally
from edge_retrieval.sky.solution import Solution
from edge_retrieval.sky.stars import MAX_STARS, Stars
from edge_retrieval.sky.strategy import Strategy
from edge_retrieval.storage.memory import MB, Budget

# What a search takes beside the pack, whose mapped pages may all become resident.
SEARCH_BYTES = 6 * MB
# Without a budget, the pack's pages are let go before a decode that takes more than this.
LARGE_DECODE_BYTES = 24 * MB
# A tracked camera is assumed to have turned by at most this many fields since its last frame.
TRACKING_FIELDS = 1.0


class Solver:
    """Says where on the sky pictures point. Making one opens the pack, so keep it for the next picture."""

    def __init__(self, pack: str | os.PathLike[str] | None = None, memory_mb: float | None = None) -> None:
        """Without a `pack`, the default one is used. It is built on first use, into the user's cache folder."""
        self.budget = Budget(memory_mb)
        self.pack = SkyPack.open(pack, self.budget)
        self._search_bytes = self.pack.reader.size + SEARCH_BYTES
        self.budget.require(self._search_bytes + 8 * MB, f"searching {self.pack.reader.path}")

    def solve(
        self,
        source: Source,
        hints: Hints | None = None,
        timeout: float | None = None,
        *,
        previous: Solution | None = None,
        cancelled: Callable[[], bool] | None = None,
        quick: bool = False,
    ) -> Solution | NoMatch:
        """Solve a path, the bytes of a file, an array or an open picture.

        `hints` go before those of the file's own header. `previous` is the last frame's solution, which is tried
        first. `cancelled` is polled whenever the clock is. `quick` tries only what solves an easy frame.
        """
        deadline = Deadline(timeout, cancelled)
        picture = open_picture(source, self.budget)
        hints = _tracking(previous, hints).over(picture_hints(picture))
        looks: list[detection.Look] = []
        star_lists = self._star_lists(picture, looks, deadline)
        strategy = Strategy(self.pack, hints, deadline, Tally(), previous.camera if previous else None, quick)
        return self._answer(strategy, star_lists, lambda: explain_picture(looks[0], hints, self.pack))

    def solve_stars(
        self,
        xy: ArrayLike,
        width: int,
        height: int,
        flux: ArrayLike | None = None,
        hints: Hints | None = None,
        timeout: float | None = None,
        *,
        previous: Solution | None = None,
        cancelled: Callable[[], bool] | None = None,
        quick: bool = False,
    ) -> Solution | NoMatch:
        """Solve a list of (x, y) pixels, counted from 0. Without `flux`, it must be brightest first."""
        deadline = Deadline(timeout, cancelled)
        stars, hints = Stars.from_list(xy, width, height, flux), _tracking(previous, hints)
        strategy = Strategy(self.pack, hints, deadline, Tally(), previous.camera if previous else None, quick)
        return self._answer(strategy, [stars], lambda: explain_stars(stars, hints, self.pack))

    def track(
        self, sources: Iterable[Source], hints: Hints | None = None, timeout: float | None = None
    ) -> Iterator[Solution | NoMatch]:
        """Solve the frames of one camera, each from the last solution."""
        previous = None
        for source in sources:
            answer = self.solve(source, hints, timeout, previous=previous)
            previous = answer if isinstance(answer, Solution) else previous
            yield answer

    def _answer(
        self, strategy: Strategy, star_lists: Iterable[Stars], explain: Callable[[], str]
    ) -> Solution | NoMatch:
        try:
            if fit := strategy.best_fit(star_lists):
                return Solution.of(fit, self.pack.index, strategy.hints.year)
            if strategy.tally.lookups and not strategy.quick:
                self.pack.confirm_intact(strategy.deadline)
        except Stopped as stop:
            return NoMatch(str(stop))
        return NoMatch(explain())

    def _star_lists(self, picture: Picture, looks: list[detection.Look], deadline: Deadline) -> Iterator[Stars]:
        first = self._look(picture, detection.first_shrink(picture), deadline)
        looks.append(first)
        yield from _lists_of(first)
        for look in detection.further_looks(picture, first, deadline):
            yield look.stars()
        if shrink := detection.finer_shrink(picture):
            yield from _lists_of(self._look(picture, shrink, deadline))

    def _look(self, picture: Picture, shrink: int, deadline: Deadline) -> detection.Look:
        needed = detection.look_bytes(picture, shrink)
        if needed > LARGE_DECODE_BYTES or not self.budget.fits(needed):
            self.pack.reader.release()
        look = detection.look_at(picture, shrink, MAX_STARS, deadline)
        picture.forget_pixels()
        return look


def _lists_of(look: detection.Look) -> Iterator[Stars]:
    """Specks are hot pixels at full size, and often sharp stars in a reduced picture; the other case comes second."""
    with_specks = look.raster.scale[0] > 1
    yield look.stars(with_specks=with_specks)
    if look.specks[:40].sum() > 4:
        yield look.stars(with_specks=not with_specks)


def _tracking(previous: Solution | None, hints: Hints | None) -> Hints:
    """The last solution as hints, for when the camera has moved too far for its stars to be picked up directly."""
    hints = hints or Hints()
    if not previous:
        return hints
    fov = max(previous.width_deg, previous.height_deg)
    return Hints(previous.ra, previous.dec, TRACKING_FIELDS * fov, fov).over(hints)
