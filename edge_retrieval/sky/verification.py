"""Decide whether a camera is right, and if so fit it to every star. matching_kernels.py explains the evidence."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_retrieval.native import F64_1D, F64_2D, I32_1D, I32_2D
from edge_retrieval.sky import matching_kernels as kernels
from edge_retrieval.sky.camera import ANY_LENS, FINAL_LENSES, ODD_LENS, PLAIN_LENS, Camera, LensPrior
from edge_retrieval.sky.camera_kernels import BEND, FOCAL, PARAMETERS, fit_camera
from edge_retrieval.sky.matching_kernels import ACROSS, DENSITY, DOWN, ERROR
from edge_retrieval.sky.star_index import StarIndex
from edge_retrieval.sky.stars import MAX_STARS, Stars

# What the camera model leaves unexplained, such as seeing and refraction, in picture units.
MODEL_ERROR = 2e-4
FLAWLESS_ERROR_SHARE = 0.5
# Growth tries at least this many catalogue stars, and this many for each place of the quad's faintest star.
LEAST_SOUGHT, SOUGHT_PER_RANK = 48, 4
# The last fit uses up to this many catalogue stars. More is slower, and hardly more precise.
FITTED_STARS = 320
MOST_POLISH_ROUNDS = 8
# If a smaller share of this many of the brightest stars is matched, a rough fit is tried, and kept if it does better.
BRIGHT_STARS, WELL_EXPLAINED, ROUGH_MARGIN = 40, 0.85, 0.07
# The error that a rough fit first allows, in picture units. Larger reaches further, and matches more by chance.
ROUGH_ERROR, ROUGH_ROUNDS = 0.006, 3
# With this share of the stars matched, another round would find nothing new.
SETTLED_SHARE = 0.8
# A match that misses by this many times the median miss is taken to be chance.
OUTLIER_MEDIANS = 5.0
FEWEST_STARS = 5
# How far the camera may have turned since the last frame, in picture units, for its stars to be picked up directly.
TRACKING_SPREAD = 0.012
# The columns of a pair, as `fit_camera` takes them.
_SKY, _POINT, _ERROR = slice(0, 3), slice(3, 5), 5


@dataclass(frozen=True, eq=False)
class Fit:
    """A verified camera and the matches behind it."""

    camera: Camera
    detected: Stars
    matched: I32_1D  # which of them were matched, brightest first
    rows: I32_1D  # the rows of their counterparts in the star index
    pairs: F64_2D
    rms_px: float
    log_odds: float
    centre_error: float  # the standard error of where the centre points, in picture units
    explained: float  # the share of the picture's brighter stars that were matched


@dataclass(frozen=True, eq=False)
class Growth:
    """How far a hypothesis got."""

    camera: Camera
    pairs: F64_2D
    log_odds: float  # from the stars that were not part of the hypothesis


class _Pairing(NamedTuple):
    camera: Camera
    pairs: F64_2D
    links: I32_2D  # for each pair, its row among the catalogue stars and among the picture's
    explained: float


class Verifier:
    """Tests cameras against the stars of one picture."""

    def __init__(self, index: StarIndex, stars: Stars, year: float | None) -> None:
        self.index, self._year = index, year
        self.stars = stars[:MAX_STARS] if len(stars) > MAX_STARS else stars
        frame = stars.frame
        self._half_size = frame.half_size
        self.field = np.empty((len(self.stars), 4))
        self.field[:, ACROSS : DOWN + 1] = frame.to_units(self.stars.xy)
        self.field[:, ERROR] = np.hypot(self.stars.error_px / frame.unit_px, MODEL_ERROR)
        kernels.measure_density(self.field, frame.width * frame.height / frame.unit_px**2)
        self.by_x = np.argsort(self.field[:, ACROSS])

    def from_quad(
        self, camera: Camera, quad: I32_1D, quad_sky: F64_2D, needed: float, flawless: bool = False
    ) -> Growth:
        """Grow matches outward from a quad. A `flawless` lens and sharp centroids make each match count for more."""
        lens, field = (PLAIN_LENS, self.field * (1, 1, FLAWLESS_ERROR_SHARE, 1)) if flawless else (ANY_LENS, self.field)
        camera, (pairs, links) = camera.copy(), self._room()
        pairs[:4, _SKY], pairs[:4, 3:], links[:4, 1] = quad_sky, field[quad, :DENSITY], quad
        prior, covariance = lens.around(camera, camera.is_fisheye), _matrix()
        fit_camera(camera.parameters, prior, pairs[:4], 2, covariance)
        (ax, ay), (bx, by) = pairs[:2, _POINT].tolist()
        seed = np.array([(ax + bx) / 2, (ay + by) / 2, math.hypot(ax - bx, ay - by) / 2])
        sought = min(max(LEAST_SOUGHT, SOUGHT_PER_RANK * int(quad.max())), 2 * len(self.field), 2 * MAX_STARS)
        return self._grow(camera, covariance, prior, seed, sought, needed, field, (pairs, links, 4))

    def from_last_frame(self, last: Camera, needed: float) -> Growth:
        """Keep the lens, and let the pointing have drifted a little."""
        camera = last.copy()
        prior = ANY_LENS.around(camera, camera.is_fisheye)
        prior[0] = camera.parameters[:PARAMETERS]
        prior[1, BEND:] /= 50
        spreads = prior[1].copy()
        spreads[:BEND] = (*[TRACKING_SPREAD / camera.parameters[FOCAL]] * 2, TRACKING_SPREAD, 1e-3)
        sought = min(LEAST_SOUGHT, 2 * len(self.field))
        seed = np.array([0.0, 0.0, 2.0])
        return self._grow(camera, np.diag(spreads**2), prior, seed, sought, needed, self.field, (*self._room(), 0))

    def _grow(
        self,
        camera: Camera,
        covariance: F64_2D,
        prior: F64_2D,
        seed: F64_1D,
        sought: int,
        needed: float,
        field: F64_2D,
        start: tuple[F64_2D, I32_2D, int],
    ) -> Growth:
        _, sky = self._catalogue_stars(camera, sought)
        ranks, confusion = np.empty(len(sky), np.int32), np.empty(len(sky))
        kernels.order_candidates(camera.parameters, sky, self._half_size, seed, sought, ranks, confusion)
        order, (pairs, links, seeds) = np.argsort(confusion, kind="stable"), start
        count, log_odds = kernels.grow_matches(
            *(camera.parameters, covariance, prior, sky, ranks, order),
            *(field, self.by_x, self._half_size, needed, pairs, links, seeds),
        )
        return Growth(camera, pairs[:count], log_odds)

    def polish(self, growth: Growth, log_odds: float) -> Fit | None:
        """Fit the camera to every star that it can be brought to match."""
        camera = growth.camera
        most = min(FITTED_STARS, len(self.field) + 20)
        rows, sky = self._catalogue_stars(camera, most)
        best = self._settle(camera, growth.pairs, sky, most, ANY_LENS, self.field)
        if best.explained < WELL_EXPLAINED and len(best.links) >= 3 * FEWEST_STARS:
            rough = self._settle_roughly(best, sky, most)
            best = rough if rough.explained >= best.explained + ROUGH_MARGIN else best
        if len(best.links) < FEWEST_STARS:
            return None
        # Where the lens is not quite described, the stars in its corners must not be written off as outliers.
        best.pairs[:, _ERROR] = np.hypot(best.pairs[:, _ERROR], _misses(best.camera, best.pairs).mean())
        camera, covariance = _plainest_lens(best.camera, best.pairs)
        misses = _misses(camera, best.pairs)
        # The fit gave chance matches little weight, but they should not be reported as evidence.
        kept = misses <= max(OUTLIER_MEDIANS * np.sort(misses)[len(misses) // 2], 1 / camera.frame.unit_px)
        links, misses = best.links[kept], misses[kept]
        in_catalogue, matched = links[np.argsort(links[:, 1])].T
        return Fit(
            camera=camera,
            detected=self.stars,
            matched=matched,
            rows=rows[in_catalogue],
            pairs=best.pairs,
            rms_px=math.sqrt(misses @ misses / len(misses)) * camera.frame.unit_px,
            log_odds=log_odds,
            centre_error=kernels.prediction_error(camera.parameters, covariance, camera.cone()[0]),
            explained=best.explained,
        )

    def _settle(
        self, camera: Camera, known: F64_2D, sky: F64_2D, most: int, lens: LensPrior, field: F64_2D
    ) -> _Pairing:
        """Match and fit in turns until no more stars join."""
        camera, covariance, (pairs, links), count = camera.copy(), _matrix(), self._room(), 0
        prior = lens.around(camera, camera.is_fisheye)
        fit_camera(camera.parameters, prior, known, 2, covariance)
        for _ in range(MOST_POLISH_ROUNDS):
            last = count
            count = kernels.pair_stars(
                camera.parameters, covariance, sky, field, self.by_x, self._half_size, most, pairs, links
            )
            fit_camera(camera.parameters, prior, pairs[:count], 1, covariance)
            if count <= 1.02 * last or count >= SETTLED_SHARE * min(most, len(field)):
                break
        brighter = max(1, min(count, BRIGHT_STARS))
        return _Pairing(camera, pairs[:count], links[:count], np.count_nonzero(links[:count, 1] < brighter) / brighter)

    def _settle_roughly(self, start: _Pairing, sky: F64_2D, most: int) -> _Pairing:
        """A dome or a cheap lens bends light in ways that no term describes, and a tight fit clings to one patch.

        So every star is allowed a large error, and then only as much as the stars turn out to need.
        """
        pairing, field, slack = start, self.field.copy(), ROUGH_ERROR
        for _ in range(ROUGH_ROUNDS):
            field[:, ERROR] = np.hypot(self.field[:, ERROR], slack)
            known = pairing.pairs.copy()
            known[:, _ERROR] = field[pairing.links[:, 1], ERROR]
            pairing = self._settle(pairing.camera, known, sky, most, ODD_LENS, field)
            if not len(pairing.links):
                return start
            slack = max(slack / 2.5, min(slack, float(_misses(pairing.camera, pairing.pairs).mean())))
        return pairing

    def _catalogue_stars(self, camera: Camera, in_frame: int) -> tuple[I32_1D, F64_2D]:
        """The brightest stars of a cone around the picture, enough for about `in_frame` to fall inside it."""
        centre, radius = camera.cone()
        cone_over_frame = 1.2 * math.pi / (4 * self._half_size[0] * self._half_size[1])
        rows = self.index.brightest(centre, 1.08 * radius, int(in_frame * min(cone_over_frame, 12)))
        return rows, self.index.vectors(rows, self._year)

    def _room(self) -> tuple[F64_2D, I32_2D]:
        return np.empty((len(self.field), 6)), np.empty((len(self.field), 2), np.int32)


def _plainest_lens(camera: Camera, pairs: F64_2D) -> tuple[Camera, F64_2D]:
    fisheye, fits = camera.is_fisheye, []
    for lens in FINAL_LENSES:
        trial, covariance = camera.copy(), _matrix()
        evidence = fit_camera(trial.parameters, lens.around(camera, fisheye), pairs, 2 + fisheye, covariance)
        fits.append((evidence, trial, covariance))
    return max(fits, key=lambda fit: fit[0])[1:]


def _misses(camera: Camera, pairs: F64_2D) -> F64_1D:
    misses = np.empty(len(pairs))
    kernels.measure_misses(camera.parameters, pairs, misses)
    return misses


def _matrix() -> F64_2D:
    return np.empty((PARAMETERS, PARAMETERS))
