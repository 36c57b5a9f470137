"""Find the stars of a picture: one quick look that serves most, then others that suit harder nights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_retrieval.images import Picture, Raster
from edge_retrieval.native import F32_2D, F64_2D, Array
from edge_retrieval.sky import detection_kernels as kernels
from edge_retrieval.sky.camera import Frame
from edge_retrieval.sky.deadline import Deadline
from edge_retrieval.sky.detection_kernels import (
    ANGLE,
    BACKGROUND,
    CLUTTER,
    FLUX,
    HEIGHT,
    LENGTH,
    NOISE,
    SHARPNESS,
    TILE,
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
# Lower finds fainter stars, and more noise, which ranks last and so costs little but time.
PEAK_SIGMAS = 4.0
PEAKS_PER_STAR = 2
# Smoothed, a lone pixel has sharpness 0.5, and the sharpest real star about 0.43.
SPECK_SHARPNESS = 0.455
# Stars this many times longer than wide, and in line with each other, are trails.
TRAILED_RATIO = 1.7
# The smoothed picture, the marks on it, and a second picture for a smear.
BYTES_PER_PIXEL = 10
_SMOOTH = {"uint8": kernels.smooth_u8, "uint16": kernels.smooth_u16, "float32": kernels.smooth_f32}


@dataclass(frozen=True, eq=False)
class Look:
    """The picture at one scale, smoothed, and the spots measured on it, most star-like first."""

    frame: Frame
    raster: Raster
    least_noise: float
    spots: F64_2D

    @classmethod
    def at(cls, frame: Frame, raster: Raster, least_noise: float, most: int, deadline: Deadline) -> "Look":
        spots = _ranked(_measure(raster.pixels, least_noise, PEAKS_PER_STAR * most, deadline))
        return cls(frame, raster, least_noise, spots)

    @property
    def specks(self) -> Array:
        """Which spots are as sharp as a hot pixel."""
        return self.spots[:, SHARPNESS] > SPECK_SHARPNESS

    def stars(self, most: int = MAX_STARS, with_specks: bool = True) -> Stars:
        spots = (self.spots if with_specks else self.spots[~self.specks])[:most]
        scale, length = self.raster.scale[0], spots[:, LENGTH]
        # A floor, an error that grows with size as when trailed or saturated, and that of the noise.
        error = np.sqrt(0.05 + length**2 * (0.003 + 0.5 * (spots[:, NOISE] / spots[:, HEIGHT]) ** 2))
        xy = self.raster.to_picture(spots[:, [X, Y]])
        return Stars(self.frame, xy, spots[:, FLUX] * scale**2, spots[:, BACKGROUND], error * scale)

    def trail(self) -> tuple[float, float] | None:
        """The length in this look's pixels, and the angle, that the bright stars are drawn out to, if they are."""
        spots = self.spots[~self.specks][:24]
        spots = spots[spots[:, LENGTH] > TRAILED_RATIO * spots[:, WIDTH]]
        doubled = np.exp(2j * spots[:, ANGLE])
        in_line = np.abs(doubled[:, None] - doubled) < 0.35
        if len(spots) < 3 or in_line.sum(axis=1).max() < 3:
            return None
        alike = in_line[in_line.sum(axis=1).argmax()]
        lengths = np.sort(spots[alike, LENGTH])
        return 0.87 * float(lengths[len(lengths) // 2]), float(np.angle(doubled[alike].sum())) / 2


def detect_stars(picture: Picture, most: int = MAX_STARS) -> Stars:
    """Up to `most` stars, without hot pixels, from one look at as fine a scale as is cheap."""
    shrink = _shrink_for(picture, FINE_LOOK_PIXELS)
    look = look_at(picture, shrink, most, Deadline())
    return look.stars(most, with_specks=shrink > 1)


def first_shrink(picture: Picture) -> int:
    return _shrink_for(picture, FIRST_LOOK_PIXELS)


def look_bytes(picture: Picture, shrink: int) -> int:
    return picture.grey_bytes(shrink) + BYTES_PER_PIXEL * picture.width * picture.height // shrink**2


def look_at(picture: Picture, shrink: int, most: int, deadline: Deadline) -> Look:
    picture.budget.require(look_bytes(picture, shrink), f"{picture.name}: finding its stars")
    raster = picture.grey(shrink)
    deadline.check()
    # Where the sky was clipped to black or denoised flat, what is left is the step between two values.
    least_noise = 0.3 if raster.pixels.dtype.kind == "u" else 2e-5 * float(np.ptp(raster.pixels)) + 1e-30
    smooth = Raster(_smoothed(raster.pixels), raster.scale, raster.origin)
    return Look.at(Frame(picture.width, picture.height), smooth, least_noise, most, deadline)


def further_looks(picture: Picture, first: Look, deadline: Deadline) -> Iterator[Look]:
    """Coarser looks for soft or faint stars, smeared ones for trails, and last a finer one, which decodes again."""
    look, smeared = first, 0
    while len(look.raster.pixels):
        if smeared < 2 and (trail := look.trail()):
            smeared += 1
            yield _along_trails(look, *trail, deadline)
        height, width = look.raster.pixels.shape
        if max(height, width) < 2 * COARSEST_SIDE or min(height, width) < 2 * SMALLEST_SIDE:
            break
        look = _coarser(look, deadline)
        yield look


def finer_shrink(picture: Picture) -> int | None:
    shrink = first_shrink(picture) // 2
    return shrink if shrink and picture.width * picture.height <= FINE_LOOK_PIXELS * shrink**2 else None


def _shrink_for(picture: Picture, pixels: int) -> int:
    return 1 << max(0, math.ceil(math.log(picture.width * picture.height / pixels, 4)))


def _smoothed(pixels: Array) -> F32_2D:
    if min(pixels.shape) < SMALLEST_SIDE:
        return np.empty((0, 0), np.float32)
    out = np.empty(pixels.shape, np.float32)
    _SMOOTH[pixels.dtype.name](pixels, out)
    return out


def _coarser(look: Look, deadline: Deadline) -> Look:
    fine = look.raster
    half = np.empty((fine.pixels.shape[0] // 2, fine.pixels.shape[1] // 2), np.float32)
    kernels.halve(fine.pixels, half)
    origin = fine.origin[0] + fine.scale[0] / 2, fine.origin[1] + fine.scale[1] / 2
    raster = Raster(_smoothed(half), (2 * fine.scale[0], 2 * fine.scale[1]), origin)
    return Look.at(look.frame, raster, look.least_noise / 2, MAX_STARS, deadline)


def _along_trails(look: Look, length: float, angle: float, deadline: Deadline) -> Look:
    steps = np.linspace(-length / 2, length / 2, min(2 * int(length / 3) + 3, 25))
    offsets = np.rint(steps[:, None] * (math.cos(angle), math.sin(angle))).astype(np.int32)
    smeared = np.empty_like(look.raster.pixels)
    kernels.smear(look.raster.pixels, offsets, smeared)
    raster = Raster(smeared, look.raster.scale, look.raster.origin)
    return Look.at(look.frame, raster, look.least_noise / 2, MAX_STARS, deadline)


def _measure(pixels: F32_2D, least_noise: float, most_peaks: int, deadline: Deadline) -> F64_2D:
    if not pixels.size:
        return np.empty((0, kernels.COLUMNS))
    deadline.check()
    tiles = (-(-pixels.shape[0] // TILE), -(-pixels.shape[1] // TILE))
    level, noise = np.empty(tiles, np.float32), np.empty(tiles, np.float32)
    kernels.measure_sky(pixels, least_noise, level, noise)
    places, heights = np.empty(pixels.size // 16, np.int32), np.empty(pixels.size // 16, np.float32)
    found = kernels.find_peaks(pixels, level, noise, PEAK_SIGMAS, places, heights)
    deadline.check()
    places = places[:found]
    if found > most_peaks:
        places = places[heights[:found] >= np.partition(heights[:found], -most_peaks)[-most_peaks]][:most_peaks]
    places = places[np.argsort(-pixels.ravel()[places], kind="stable")]
    spots = np.empty((len(places), kernels.COLUMNS))
    return spots[: kernels.measure_peaks(pixels, level, noise, places, np.zeros(pixels.shape, np.uint8), spots)]


def _ranked(spots: F64_2D) -> F64_2D:
    """Brightest first, but a light amid leaves, letters or windows goes far down the list."""
    if not len(spots):
        return spots
    clutter = spots[:, CLUTTER] / (2 * spots[:, NOISE] + 0.15 * spots[:, HEIGHT])
    return spots[np.argsort(-spots[:, FLUX] / np.maximum(clutter, 1) ** 3, kind="stable")]
