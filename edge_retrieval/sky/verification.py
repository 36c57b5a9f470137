"""Decide whether a camera is right, and if so fit it to every star. matching_kernels.py explains the evidence."""

import math
from dataclasses import dataclass

import numpy as np

from edge_retrieval.native import F64_1D, F64_2D, I32_1D, I32_2D
from edge_retrieval.sky import matching_kernels as kernels
from edge_retrieval.sky.camera import ANY_LENS, FINAL_LENSES, Camera
from edge_retrieval.sky.camera_kernels import PARAMETERS, fit_camera
from edge_retrieval.sky.matching_kernels import ACROSS, DENSITY, DOWN, ERROR
from edge_retrieval.sky.star_index import StarIndex
from edge_retrieval.sky.stars import MAX_STARS, Stars

# What the camera model leaves unexplained, such as seeing and refraction, in picture units.
MODEL_ERROR = 2e-4
# Growth tries at least this many catalogue stars, and this many for each place of the quad's faintest star.
LEAST_SOUGHT, SOUGHT_PER_RANK = 48, 4
# The last fit uses up to this many catalogue stars. More is slower, and hardly more precise.
FITTED_STARS = 320
MOST_POLISH_ROUNDS = 6
# How far the camera may have turned since the last frame, in picture units, for its stars to be picked up directly.
TRACKING_SPREAD = 0.012
# The columns of a pair, as `fit_camera` takes them.
_SKY, _POINT, _ERROR = slice(0, 3), slice(3, 5), 5


@dataclass(frozen=True, eq=False)
class Fit:
    """A verified camera and the matches behind it."""

    camera: Camera
    detected: Stars
    stars: Stars  # those of them that were matched
    rows: I32_1D  # their rows in the star index
    sky: F64_2D  # and their directions
    log_odds: float
    centre_error: float  # the standard error of where the centre points, in picture units
    explained: float  # the share of the picture's brighter stars that were matched


@dataclass(frozen=True, eq=False)
class Growth:
    """How far a hypothesis got."""

    camera: Camera
    pairs: F64_2D
    log_odds: float  # from the stars that were not part of the hypothesis


class Verifier:
    """Tests cameras against the stars of one picture."""

    def __init__(self, index: StarIndex, stars: Stars, year: float | None) -> None:
        self.index, self.stars, self._year = index, stars[:MAX_STARS], year
        frame = stars.frame
        self._half_size = frame.half_size
        self.field = np.empty((len(self.stars), 4))
        self.field[:, ACROSS : DOWN + 1] = frame.to_units(self.stars.xy)
        self.field[:, ERROR] = np.hypot(self.stars.error_px / frame.unit_px, MODEL_ERROR)
        kernels.measure_density(self.field, frame.width * frame.height / frame.unit_px**2)
        self.by_x = np.argsort(self.field[:, ACROSS])

    def from_quad(self, camera: Camera, quad: I32_1D, quad_sky: F64_2D, needed: float) -> Growth:
        """Grow matches outward from a quad."""
        pairs, links = self._room()
        pairs[:4, _SKY], pairs[:4, 3:], links[:4, 1] = quad_sky, self.field[quad, :DENSITY], quad
        prior, covariance = ANY_LENS.around(camera), np.empty((PARAMETERS, PARAMETERS))
        fit_camera(camera.parameters, prior, pairs[:4], 2, covariance)
        (ax, ay), (bx, by) = pairs[:2, _POINT].tolist()
        seed = np.array([(ax + bx) / 2, (ay + by) / 2, math.hypot(ax - bx, ay - by) / 2])
        sought = min(max(LEAST_SOUGHT, SOUGHT_PER_RANK * int(quad.max())), 2 * len(self.field), 2 * MAX_STARS)
        return self._grow(camera, covariance, prior, seed, sought, needed, (pairs, links, 4))

    def from_last_frame(self, last: Camera, needed: float) -> Growth:
        """Keep the lens, and let the pointing have drifted a little."""
        camera = Camera(last.parameters.copy(), last.frame)
        prior = ANY_LENS.around(camera)
        prior[0] = camera.parameters[:PARAMETERS]
        prior[1, 4:] /= 50
        spreads = prior[1].copy()
        spreads[:4] = (*[TRACKING_SPREAD / camera.parameters[3]] * 2, TRACKING_SPREAD, 1e-3)
        sought = min(LEAST_SOUGHT, 2 * len(self.field))
        seed = np.array([0.0, 0.0, 2.0])
        return self._grow(camera, np.diag(spreads**2), prior, seed, sought, needed, (*self._room(), 0))

    def _grow(
        self,
        camera: Camera,
        covariance: F64_2D,
        prior: F64_2D,
        seed: F64_1D,
        sought: int,
        needed: float,
        start: tuple[F64_2D, I32_2D, int],
    ) -> Growth:
        _, sky = self._catalogue_stars(camera, sought)
        ranks, confusion = np.empty(len(sky), np.int32), np.empty(len(sky))
        kernels.order_candidates(camera.parameters, sky, self._half_size, seed, sought, ranks, confusion)
        order, (pairs, links, seeds) = np.argsort(confusion, kind="stable"), start
        count, log_odds, _ = kernels.grow_matches(
            *(camera.parameters, covariance, prior, sky, ranks, order),
            *(self.field, self.by_x, self._half_size, needed, pairs, links, seeds),
        )
        return Growth(camera, pairs[:count], log_odds)

    def polish(self, growth: Growth, log_odds: float) -> Fit | None:
        """Match and fit in turns until no more stars join, then choose the plainest lens that explains them."""
        camera = growth.camera
        prior, covariance = ANY_LENS.around(camera), np.empty((PARAMETERS, PARAMETERS))
        fit_camera(camera.parameters, prior, growth.pairs, 2, covariance)
        most, count = min(FITTED_STARS, 2 * len(self.field) + 10), 0
        rows, sky = self._catalogue_stars(camera, most)
        pairs, links = self._room()
        for _ in range(MOST_POLISH_ROUNDS):
            last, count = (
                count,
                kernels.pair_stars(
                    camera.parameters, covariance, sky, self.field, self.by_x, self._half_size, most, pairs, links
                ),
            )
            fit_camera(camera.parameters, prior, pairs[:count], 1, covariance)
            if count <= 1.03 * last:
                break
        if count < 5:
            return None
        pairs, links = pairs[:count], links[:count]
        camera, covariance = self._plainest_lens(camera, pairs)
        centre_error = kernels.prediction_error(camera.parameters, covariance, camera.cone()[0])
        brighter = max(5, min(count, len(self.field), 40))
        explained = np.count_nonzero(links[:, 1] < brighter) / brighter
        links = links[np.argsort(links[:, 1])]
        return Fit(
            camera,
            self.stars,
            self.stars[links[:, 1]],
            rows[links[:, 0]],
            sky[links[:, 0]],
            log_odds,
            centre_error,
            explained,
        )

    def _plainest_lens(self, camera: Camera, pairs: F64_2D) -> tuple[Camera, F64_2D]:
        fits = []
        for lens in FINAL_LENSES:
            trial, covariance = Camera(camera.parameters.copy(), camera.frame), np.empty((PARAMETERS, PARAMETERS))
            evidence = fit_camera(trial.parameters, lens.around(camera), pairs, 3, covariance)
            fits.append((evidence, trial, covariance))
        return max(fits, key=lambda fit: fit[0])[1:]

    def _catalogue_stars(self, camera: Camera, in_frame: int) -> tuple[I32_1D, F64_2D]:
        """The brightest stars of a cone around the picture, enough for about `in_frame` to fall inside it."""
        centre, radius = camera.cone()
        cone_over_frame = 1.2 * math.pi / (4 * self._half_size[0] * self._half_size[1])
        rows = self.index.brightest(centre, 1.08 * radius, int(in_frame * min(cone_over_frame, 12)))
        return rows, self.index.vectors(rows, self._year)

    def _room(self) -> tuple[F64_2D, I32_2D]:
        return np.empty((len(self.field), 6)), np.empty((len(self.field), 2), np.int32)
