"""The plate solver.

    pixels -> stars (detection) -> cameras (search) -> evidence (verification) -> a lens (refinement) -> Solution

strategy.py decides what is tried in which order, and credibility.py which fit is the answer.
"""

import os
from collections.abc import Callable, Iterable, Iterator

from numpy.typing import ArrayLike

from edge_retrieval.answers import NoMatch
from edge_retrieval.images import Picture, Source, open_picture
from edge_retrieval.sky import detection
from edge_retrieval.sky.deadline import Deadline, Stopped
from edge_retrieval.sky.detection import Look
from edge_retrieval.sky.hints import Hints, picture_hints
from edge_retrieval.sky.pack import SkyPack
from edge_retrieval.sky.reasons import explain_fits, explain_picture, explain_stars
from edge_retrieval.sky.search import Tally
from edge_retrieval.sky.solution import Solution
from edge_retrieval.sky.stars import Stars
from edge_retrieval.sky.strategy import Strategy
from edge_retrieval.storage.memory import MB, Budget, return_freed_memory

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
        self.pack.reserve_stars()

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
        if detection.is_too_small(picture):
            return NoMatch(f"a picture of {picture.width}x{picture.height} pixels is too small to hold a star field")
        strategy = Strategy(self.pack, hints, deadline, Tally(), previous.camera if previous else None, quick)
        try:
            look = self._look(picture, detection.shrinks_for(picture)[0], deadline)
            solution = self._solution(strategy, self._star_lists(picture, look, deadline), look.glance())
            return solution or NoMatch(explain_fits(strategy.tally.fits) or explain_picture(look, hints, self.pack))
        except Stopped as stop:
            return NoMatch(str(stop))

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
        try:
            solution = self._solution(strategy, [stars])
            return solution or NoMatch(explain_fits(strategy.tally.fits) or explain_stars(stars, hints, self.pack))
        except Stopped as stop:
            return NoMatch(str(stop))

    def track(
        self, sources: Iterable[Source], hints: Hints | None = None, timeout: float | None = None
    ) -> Iterator[Solution | NoMatch]:
        """Solve the frames of one camera, each from the last solution."""
        previous = None
        for source in sources:
            answer = self.solve(source, hints, timeout, previous=previous)
            previous = answer if isinstance(answer, Solution) else previous
            yield answer

    def _solution(self, strategy: Strategy, lists: Iterable[Stars], glance: Stars | None = None) -> Solution | None:
        if fit := strategy.best_fit(lists, glance):
            return Solution.of(fit, self.pack.index, strategy.hints.year)
        if strategy.tally.lookups and not strategy.quick:
            self.pack.confirm_intact(strategy.deadline)
        return None

    def _star_lists(self, picture: Picture, first: Look, deadline: Deadline) -> Iterator[Stars]:
        yield first.stars()
        # A long search maps most of the pack, and what the decoder has freed must not be counted beside it.
        return_freed_memory()
        yield from first.second_opinions()
        self.pack.reserve(first.raster.pixels, first.raster.pixels)
        for look in first.further_looks():
            yield look.stars()
            self.pack.reserve(look.raster.pixels, look.raster.pixels)
        for shrink in detection.shrinks_for(picture)[1:]:
            self.pack.reader.release()
            # The last resort is not worth a refusal.
            if self.budget.mb is None or self.budget.fits(detection.look_bytes(picture, shrink)):
                stars = self._look(picture, shrink, deadline).stars()
                return_freed_memory()
                yield stars

    def _look(self, picture: Picture, shrink: int, deadline: Deadline) -> Look:
        needed = detection.look_bytes(picture, shrink)
        if needed > LARGE_DECODE_BYTES or needed > self.budget.room():
            self.pack.reader.release()
        look = Look.of(picture, shrink, deadline)
        picture.forget_pixels()
        return look


def _tracking(previous: Solution | None, hints: Hints | None) -> Hints:
    """The last solution as hints, for when the camera has moved too far for its stars to be picked up directly."""
    hints = hints or Hints()
    if not previous:
        return hints
    fov = max(previous.width_deg, previous.height_deg)
    return Hints(previous.ra, previous.dec, TRACKING_FIELDS * fov, fov).over(hints)
