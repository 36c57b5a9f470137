"""`-analyse` and `-extract`: the size and the signal of each star, by which callers focus and grade frames."""

import math
from dataclasses import dataclass

import numpy as np

from edge_retrieval.compat.astap.solution import counts_from_bottom
from edge_retrieval.images import Picture
from edge_retrieval.native import Array
from edge_retrieval.sky.detection import detect_stars

MOST_STARS = 5000
# A star is measured within this radius, and the sky around it. ASTAP's box is as large.
RADIUS_PX = 14
# A star ends at the first ring of pixels that is less than this many sigmas above the sky.
EDGE_SIGMAS = 1.0
SIGMA_PER_DEVIATION = 1.4826
# The rounding of whole-numbered pixels, for a sky that shows no noise of its own.
LEAST_NOISE = 0.3

_DOWN, _ACROSS = np.mgrid[-RADIUS_PX - 1 : RADIUS_PX + 2, -RADIUS_PX - 1 : RADIUS_PX + 2]
_RING = np.minimum(np.rint(np.hypot(_DOWN, _ACROSS)).astype(int), RADIUS_PX + 1)
_RING_PIXELS = np.bincount(_RING.ravel())


@dataclass(frozen=True)
class MeasuredStar:
    x: float
    y: float
    hfd: float  # the half-flux diameter in pixels, as twice the light's mean distance from the centre
    snr: float
    flux: float


def measure_stars(picture: Picture, least_snr: float) -> list[MeasuredStar]:
    """Brightest first, without those at the very edge."""
    places, pixels = detect_stars(picture, MOST_STARS).xy.tolist(), picture.grey().pixels
    # ASTAP counts light on a scale of 16 bits, and a ratio of signal to noise depends on the scale.
    is_fraction = pixels.dtype.kind == "f" and pixels.max() <= 1
    gain = 65535 if is_fraction else 257 if pixels.dtype == np.uint8 else 1
    stars = []
    for x, y in places:
        left, top = round(x) - RADIUS_PX - 1, round(y) - RADIUS_PX - 1
        patch = pixels[max(top, 0) : top + len(_RING), max(left, 0) : left + len(_RING)]
        if patch.shape == _RING.shape:
            least_noise = LEAST_NOISE * (1 if is_fraction else gain)
            hfd, snr, flux = _measure(patch * float(gain), x - round(x), y - round(y), least_noise)
            if snr > max(least_snr, 0):
                row = picture.height - y if counts_from_bottom(picture) else y + 1
                stars.append(MeasuredStar(x + 1, row, hfd, snr, flux))
    return stars


def _measure(patch: Array, across: float, down: float, least_noise: float) -> tuple[float, float, float]:
    sky = patch[_RING > RADIUS_PX]
    level = np.median(sky)
    noise = max(SIGMA_PER_DEVIATION * float(np.median(np.abs(sky - level))), least_noise)
    light = patch - level
    rings = np.bincount(_RING.ravel(), light.ravel()) / _RING_PIXELS
    # From the brightest ring outward, since a defocused star is hollow.
    brightest = int(rings.argmax())
    inside = brightest + np.argmax(np.append(rings[brightest:], -math.inf) < EDGE_SIGMAS * noise) >= _RING
    flux = float(light[inside].sum())
    if flux <= 0:
        return 0.0, 0.0, 0.0
    hfd = 2 * float((light * np.hypot(_ACROSS - across, _DOWN - down))[inside].sum()) / flux
    return hfd, flux / math.sqrt(flux + np.count_nonzero(inside) * noise**2), flux


def summary(stars: list[MeasuredStar]) -> str:
    median = float(np.median([star.hfd for star in stars])) if stars else 0
    return f"HFD_MEDIAN={median:.1f}\nSTARS={len(stars)}"


def csv_file(stars: list[MeasuredStar]) -> bytes:
    rows = (f"{star.x:.4f},{star.y:.4f},{star.hfd:.4f},{star.snr:.0f},{star.flux:.0f}\n" for star in stars)
    return "".join(["x,y,hfd,snr,flux\n", *rows]).encode()
