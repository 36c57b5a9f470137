"""Find the stars of a picture: one quick look that serves most, then others that suit harder nights."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from edge_retrieval.images import Picture, Raster
from edge_retrieval.native import F32_2D, F64_2D, Array
from edge_retrieval.sky import detection_kernels as kernels
from edge_retrieval.sky.camera import Frame
from edge_retrieval.sky.deadline import Deadline
from edge_retrieval.sky.detection_kernels import (
    ANGLE,
    BACKGROUND,
    ERROR,
    FLUX,
    HEIGHT,
    LENGTH,
    NOISE,
    SHARPNESS,
    WIDTH,
    X,
    Y,
)
from edge_retrieval.sky.stars import MAX_STARS, Stars

# The first look is at no more pixels than this. Fewer is quicker, but drowns the faint stars of a sharp lens.
FIRST_LOOK_PIXELS = 1_600_000
# A finer look is at no more than this, which bounds its time and memory.
FINE_LOOK_PIXELS = 4_200_000
SMALLEST_SIDE = 16
# Coarser looks stop at this many pixels along the longer side.
COARSEST_SIDE = 200
# The sky is measured in about this many tiles. More follow cloud and nebulae better, but sink into large stars.
TILES, SMALLEST_TILE = 320, 24
# Lower finds fainter stars, and more noise, which ranks last and so costs little but time.
PEAK_SIGMAS = 4.0
SURE_SIGMAS = 6.0
# A glance measures only this many of the clearest peaks: enough to solve and fit an easy frame.
GLANCE_PEAKS = 160
PEAKS_PER_STAR = 2
# If stars are wider than this, a coarser look places them as well and finds fainter ones.
SOFT_WIDTH = 7.5
# Smoothed, a lone pixel has sharpness 0.5, and the sharpest real star about 0.43.
SPECK_SHARPNESS = 0.455
# Stars this many times longer than wide, and in line with each other, are trails.
TRAILED_RATIO = 1.7
# The smoothed picture, the marks on it, and a second picture for a smear.
BYTES_PER_PIXEL = 10
_SMOOTH = {1: kernels.smooth_u8, 2: kernels.smooth_u16, 4: kernels.smooth_f32}


class Look:
    """The picture at one scale, smoothed, with its sky measured and its peaks found."""

    def __init__(self, frame: Frame, raster: Raster, least_noise: float, deadline: Deadline) -> None:
        self.frame, self.raster, self._least_noise, self._deadline = frame, raster, least_noise, deadline
        pixels = raster.pixels
        self._tile = max(SMALLEST_TILE, round(math.sqrt(pixels.size / TILES) / 8) * 8)
        tiles = -(-pixels.shape[0] // self._tile), -(-pixels.shape[1] // self._tile)
        self._level, self._noise = np.empty(tiles, np.float32), np.empty(tiles, np.float32)
        places, heights = np.empty(pixels.size // 16, np.int32), np.empty(pixels.size // 16, np.float32)
        deadline.check()
        kernels.measure_sky(pixels, self._tile, least_noise, self._level, self._noise)
        found = kernels.find_peaks(pixels, self._level, self._noise, self._tile, PEAK_SIGMAS, places, heights)
        self._places, self._heights = places[:found], heights[:found]

    @classmethod
    def of(cls, picture: Picture, shrink: int, deadline: Deadline) -> "Look":
        picture.budget.require(look_bytes(picture, shrink), f"{picture.name}: finding its stars")
        raster = picture.grey(shrink, despeckle=True, poll=deadline.check if deadline.can_stop else None)
        deadline.check()
        # Where the sky was clipped to black or denoised flat, what is left is the step between two values.
        pixels = raster.pixels
        least_noise = 0.3 if pixels.dtype.kind == "u" else 2e-5 * (float(pixels.max()) - float(pixels.min())) + 1e-30
        smooth = Raster(_smoothed(pixels), raster.scale, raster.origin)
        return cls(Frame(picture.width, picture.height), smooth, least_noise, deadline)

    @functools.cached_property
    def spots(self) -> F64_2D:
        """What was measured of each star-like peak, best first. detection_kernels.py names the columns."""
        return self._measure(PEAKS_PER_STAR * MAX_STARS)

    def glance(self) -> Stars:
        """The clearest stars alone, at the scale that suits them."""
        spots = self.spots if len(self._places) <= GLANCE_PEAKS else self._measure(GLANCE_PEAKS)
        spots = spots[is_sure(spots)]
        widths = np.sort(spots[:16, WIDTH])
        if len(widths) and widths[len(widths) // 4] > SOFT_WIDTH and self._can_be_coarser:
            return self._coarser().glance()
        return self._listed(spots, self._keeps_specks)

    @property
    def _can_be_coarser(self) -> bool:
        shape = self.raster.pixels.shape
        return max(shape) >= 2 * COARSEST_SIDE and min(shape) >= 2 * SMALLEST_SIDE

    def stars(self, most: int = MAX_STARS) -> Stars:
        spots = self.spots if most <= MAX_STARS else self._measure(PEAKS_PER_STAR * most)
        return self._listed(spots, self._keeps_specks)[:most]

    def second_opinions(self) -> Iterator[Stars]:
        """The same spots judged otherwise, where that changes which come first."""
        if np.count_nonzero(is_speck(self.spots[:40])) >= 5:
            yield self._listed(self.spots, not self._keeps_specks)
        # In a stretched picture the brightest stars are large and haloed, and the ranking takes them for clutter.
        by_flux = np.argsort(-self.spots[:, FLUX], kind="stable")
        if np.count_nonzero(by_flux[:12] >= 24) >= 3:
            yield self._listed(self.spots[by_flux], self._keeps_specks)

    @property
    def _keeps_specks(self) -> bool:
        """At full size a speck is a hot pixel; in a reduced picture it is as likely a sharp star."""
        return self.raster.scale[0] > 1

    def trail(self) -> tuple[float, float] | None:
        """The length in this look's pixels, and the angle, that the bright stars are drawn out to, if they are."""
        spots = self.spots[~is_speck(self.spots)][:24]
        spots = spots[spots[:, LENGTH] > TRAILED_RATIO * spots[:, WIDTH]]
        doubled = np.exp(2j * spots[:, ANGLE])
        in_line = np.abs(doubled[:, None] - doubled) < 0.35
        if len(spots) < 3 or in_line.sum(axis=1).max() < 3:
            return None
        alike = in_line[in_line.sum(axis=1).argmax()]
        lengths = np.sort(spots[alike, LENGTH])
        return 0.87 * float(lengths[len(lengths) // 2]), float(np.angle(doubled[alike].sum())) / 2

    def further_looks(self) -> Iterator["Look"]:
        """Smeared ones for trailed stars, and ever coarser ones for soft or faint stars."""
        look, smeared = self, 0
        while True:
            if smeared < 2 and (trail := look.trail()):
                smeared += 1
                yield look._along_trails(*trail)
            if not look._can_be_coarser:
                return
            look = look._coarser()
            yield look

    def _coarser(self) -> "Look":
        fine = self.raster
        half = np.empty((fine.pixels.shape[0] // 2, fine.pixels.shape[1] // 2), np.float32)
        kernels.halve(fine.pixels, half)
        origin = fine.origin[0] + fine.scale[0] / 2, fine.origin[1] + fine.scale[1] / 2
        raster = Raster(_smoothed(half), (2 * fine.scale[0], 2 * fine.scale[1]), origin)
        return Look(self.frame, raster, self._least_noise / 2, self._deadline)

    def _along_trails(self, length: float, angle: float) -> "Look":
        steps = np.linspace(-length / 2, length / 2, min(2 * int(length / 3) + 3, 25))
        offsets = np.rint(steps[:, None] * (math.cos(angle), math.sin(angle))).astype(np.int32)
        smeared = np.empty_like(self.raster.pixels)
        kernels.smear(self.raster.pixels, offsets, smeared)
        raster = Raster(smeared, self.raster.scale, self.raster.origin)
        return Look(self.frame, raster, self._least_noise / 2, self._deadline)

    def _measure(self, most_peaks: int) -> F64_2D:
        self._deadline.check()
        pixels, places = self.raster.pixels, self._places
        if len(places) > most_peaks:
            # Ties go by place, not by the whim of a partial sort, so that every machine picks the same.
            places = places[self._heights >= np.partition(self._heights, -most_peaks)[-most_peaks]][:most_peaks]
        places = places[np.argsort(-pixels.ravel()[places], kind="stable")]
        spots, claimed = np.empty((len(places), kernels.COLUMNS)), np.zeros(pixels.shape, np.uint8)
        spots = spots[: kernels.measure_peaks(pixels, self._level, self._noise, self._tile, places, claimed, spots)]
        scores = np.empty(len(spots))
        if len(spots):
            kernels.score_spots(spots, scores)
        return spots[np.argsort(-scores, kind="stable")]

    def _listed(self, spots: F64_2D, with_specks: bool) -> Stars:
        spots, scale = spots if with_specks else spots[~is_speck(spots)], self.raster.scale[0]
        xy = self.raster.to_picture(spots[:, X : Y + 1])
        return Stars(self.frame, xy, spots[:, FLUX] * scale**2, spots[:, BACKGROUND], spots[:, ERROR] * scale)


def is_speck(spots: F64_2D) -> Array:
    """Which spots are as sharp as a hot pixel."""
    return spots[:, SHARPNESS] > SPECK_SHARPNESS


def is_sure(spots: F64_2D) -> Array:
    """Which spots are too high to be noise."""
    return spots[:, HEIGHT] > SURE_SIGMAS * spots[:, NOISE]


def detect_stars(picture: Picture, most: int = MAX_STARS) -> Stars:
    """Up to `most` stars, from one look at as fine a scale as is cheap."""
    if is_too_small(picture):
        return Stars.from_list([], picture.width, picture.height)
    return Look.of(picture, shrinks_for(picture)[-1], Deadline()).stars(most)


def is_too_small(picture: Picture) -> bool:
    return min(picture.width, picture.height) < SMALLEST_SIDE * shrinks_for(picture)[0]


def shrinks_for(picture: Picture) -> list[int]:
    """The reduction of the first look, and that of a finer one if there is to be one."""
    pixels = picture.width * picture.height
    first = 1 << max(0, math.ceil(math.log(pixels / FIRST_LOOK_PIXELS, 4)))
    return [first, first // 2] if pixels <= FINE_LOOK_PIXELS * (first // 2) ** 2 else [first]


def look_bytes(picture: Picture, shrink: int) -> int:
    return picture.grey_bytes(shrink) + BYTES_PER_PIXEL * picture.width * picture.height // shrink**2


def _smoothed(pixels: Array) -> F32_2D:
    out = np.empty(pixels.shape, np.float32)
    _SMOOTH[pixels.itemsize](pixels, out)
    return out
