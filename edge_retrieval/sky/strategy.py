"""The order in which things are tried: the likely and cheap first. Every step is bounded by counts, never by time."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from edge_retrieval.sky import sphere
from edge_retrieval.sky.camera import Camera, Frame
from edge_retrieval.sky.deadline import Deadline
from edge_retrieval.sky.hints import Hints
from edge_retrieval.sky.pack import SkyPack
from edge_retrieval.sky.quad_index import Band, local_band
from edge_retrieval.sky.search import Lens, Search, Tally
from edge_retrieval.sky.stars import Stars
from edge_retrieval.sky.verification import Fit, Verifier

FEWEST_STARS = 5
# Stars take their turn as anchors of quads in these batches. Small ones first, since most pictures need no more.
BATCHES = [range(*ends) for ends in itertools.pairwise((3, 7, 11, 17, 26, 40, 64, 100, 160, 250, 400))]
# Serves any field up to about 25 degrees, and the middle of wider ones.
NARROW_LENS = Lens(12.0)
# Pinholes of 42 to 120 degrees from corner to corner, then fisheyes from a cropped frame to a whole circle.
WIDE_LENSES = (
    *(Lens(focal) for focal in (1.6, 2.6, 1.15, 0.8, 0.58)),
    *(Lens(focal, 0.68) for focal in (0.7, 0.45, 0.3)),
    Lens(0.35, 0.5),
)
# Wide lenses join in this many batches behind the narrow one, which finds most answers sooner.
WIDE_LAG = 2
# How many batches each star list gets: in quick mode, on its first turn, and on its last.
QUICK_BATCHES, EARLY_BATCHES = 4, 6
# Only this many lists, the first and those with most stars, are searched to the end.
DEEP_LISTS = 2
# A position without a radius is taken to be good to this many degrees.
DEFAULT_RADIUS_DEG = 5.0
# The cones around a hinted position: each is this much wider than the last, and holds at most this many stars.
CONE_GROWTH, CONE_STARS = 2.5, 4000
SMALLEST_CONE_DEG, WIDEST_CONE_DEG = 0.6, 12.0
# A fit that leaves more of the bright stars unexplained may be right only in part, so a better one is looked for.
CONVINCING_SHARE = 0.4
SECOND_OPINIONS = 4
# A fit that is less sure than this of where its centre points, in picture units, is no answer.
WORST_CENTRE_ERROR = 0.006


@dataclass(frozen=True)
class Strategy:
    pack: SkyPack
    hints: Hints
    deadline: Deadline
    tally: Tally
    last: Camera | None = None
    quick: bool = False

    def best_fit(self, star_lists: Iterable[Stars]) -> Fit | None:
        """`star_lists` are ever more costly ways of seeing one picture, and are only asked for when needed."""
        doubtful: list[Fit] = []
        for fit in self._fits(star_lists):
            if fit.explained >= CONVINCING_SHARE and fit.centre_error <= WORST_CENTRE_ERROR:
                return fit
            doubtful.append(fit)
            if len(doubtful) > SECOND_OPINIONS:
                break
        sure = [fit for fit in doubtful if fit.centre_error <= WORST_CENTRE_ERROR]
        return max(sure, key=lambda fit: len(fit.stars), default=None)

    def _fits(self, star_lists: Iterable[Stars]) -> Iterator[Fit]:
        searches: list[Search] = []
        local_bands: Callable[[], Iterator[Band]] | None = None
        for stars in star_lists:
            if len(stars) < FEWEST_STARS:
                continue
            search = Search(Verifier(self.pack.index, stars, self.hints.year), self.tally, self.deadline)
            searches.append(search)
            if self.last is not None and self.last.frame == stars.frame:
                yield from search.follow(self.last)
            lenses = self._hinted_lenses(stars.frame)
            yield from self._blind(search, lenses, range(2))
            local_bands = local_bands or _remembered(self._local_bands(stars.frame))
            for band in local_bands():
                for anchors in BATCHES[: QUICK_BATCHES if self.quick else EARLY_BATCHES - 1]:
                    yield from search.fits([band], (*lenses, NARROW_LENS)[0], anchors, neighbours=7)
            yield from self._blind(search, lenses, range(2, QUICK_BATCHES if self.quick else EARLY_BATCHES))
            if self.quick:
                return
        for search in searches[:2]:
            for anchors in BATCHES[:4]:
                yield from search.fits(self.pack.bands, NARROW_LENS, anchors, neighbours=9, known=6)
        for search in searches[:DEEP_LISTS]:
            yield from self._blind(search, [], range(EARLY_BATCHES, len(BATCHES)))

    def _blind(self, search: Search, hinted: list[Lens], batches: range) -> Iterator[Fit]:
        wide_bands = [band for band in self.pack.bands if band.smallest_deg > 0]
        for batch in batches:
            for lens in hinted:
                yield from search.fits(wide_bands, lens, BATCHES[batch])
            yield from search.fits(self.pack.bands, NARROW_LENS, BATCHES[batch])
            if batch >= WIDE_LAG:
                for lens in WIDE_LENSES:
                    bands = wide_bands if lens.focal > 1 else wide_bands[:1]
                    yield from search.fits(bands, lens, BATCHES[batch - WIDE_LAG])

    def _hinted_lenses(self, frame: Frame) -> list[Lens]:
        """What the hinted field of view stands for, where the narrow lens will not do."""
        fov = self.hints.fov_range(max(frame.width, frame.height))
        if fov is None or fov[1] > 2 * fov[0]:
            return []
        half_angle, half_side = math.radians(math.sqrt(fov[0] * fov[1])) / 2, float(frame.half_size.max())
        pinhole = [Lens(half_side / math.tan(half_angle))] if half_angle < math.radians(65) else []
        fisheye = [Lens(half_side / half_angle, 0.68)] if half_angle > math.radians(40) else []
        return [lens for lens in pinhole + fisheye if lens.focal < NARROW_LENS.focal / 3]

    def _local_bands(self, frame: Frame) -> Iterator[Band]:
        """Quads of the whole catalogue in ever wider cones about the hinted position."""
        hints = self.hints
        if hints.ra is None or hints.dec is None:
            return
        fov = hints.fov_range(max(frame.width, frame.height))
        radius = max(fov[1], self.pack.narrowest_deg / 4) if fov else SMALLEST_CONE_DEG * self.pack.narrowest_deg
        widest = (DEFAULT_RADIUS_DEG if hints.radius is None else hints.radius) + radius
        widest = min(widest, max(WIDEST_CONE_DEG * self.pack.narrowest_deg, radius))
        centre, stars = sphere.unit_vectors(hints.ra, hints.dec), 150
        while True:
            self.deadline.check()
            if band := local_band(
                self.pack.index, centre, math.radians(min(radius, 90)), stars, 6 if stars < 1000 else 5
            ):
                yield band
            if radius >= widest and stars > 150:
                return
            radius, stars = min(radius * CONE_GROWTH, widest), min(int(stars * CONE_GROWTH**2), CONE_STARS)


def _remembered(bands: Iterator[Band]) -> Callable[[], Iterator[Band]]:
    """Lets a costly sequence be gone through again, making each item once and only when it is reached."""
    made: list[Band] = []

    def again() -> Iterator[Band]:
        yield from made.copy()
        for band in bands:
            made.append(band)
            yield band

    return again
