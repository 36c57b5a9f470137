"""Stars that match beyond doubt may all lie in one patch, and leave the rest misplaced. Is a fit right everywhere?"""

import math

import numpy as np

from edge_retrieval.sky.matching import misses_of
from edge_retrieval.sky.refinement import FEWEST_STARS, FITTED_STARS, Fit

# A fit that explains this share of the picture's bright stars is the answer at once. Otherwise others are looked for.
CONVINCING_SHARE, CONVINCING_WIDE_SHARE = 0.7, 0.8
# No answer has found less of the catalogue's bright stars than this in a wide field, or has a smaller sum of the two
# shares in any. Lower solves more cluttered frames, and some of them wrongly.
LEAST_FOUND_WIDE, LEAST_SUM = 0.44, 0.55
# Nor is it less sure than this of where its centre points, in picture units.
WORST_CENTRE_ERROR = 0.006
# A camera places a star if it misses by less than the first, in picture units, and misplaces it beyond the second.
PLACING_MISS, MISPLACING_MISS = 0.003, 0.015
# No one camera fits a picture if the best misplaces this share of the stars that another places.
CONTRADICTING_SHARE = 0.3


def is_credible(fit: Fit) -> bool:
    # Where the ground hides much of a wide field, few catalogue stars are found; but half of the spots are no patch.
    is_spread = fit.found >= LEAST_FOUND_WIDE or 2 * len(fit.matched) >= min(len(fit.detected), FITTED_STARS)
    covers = fit.found + fit.explained >= LEAST_SUM and (is_spread or not fit.camera.is_wide)
    return covers and fit.centre_error <= WORST_CENTRE_ERROR


def is_convincing(fit: Fit) -> bool:
    return is_credible(fit) and fit.explained >= (CONVINCING_WIDE_SHARE if fit.camera.is_wide else CONVINCING_SHARE)


def choose(fits: list[Fit]) -> Fit | None:
    """The answer among all the fits to one picture, if there is one."""
    if fits and is_convincing(fits[-1]):
        return fits[-1]
    best = max(filter(is_credible, fits), key=_merit, default=None)
    return None if best is None or any(_contradicts(fit, best) for fit in fits) else best


def _merit(fit: Fit) -> float:
    return (fit.explained + fit.found) * math.log(len(fit.matched))


def _contradicts(other: Fit, best: Fit) -> bool:
    """As in a collage or a stitched panorama."""
    proved = other.pairs[misses_of(other.camera, other.pairs) < PLACING_MISS]
    misplaced = np.count_nonzero(misses_of(best.camera, proved) > MISPLACING_MISS)
    return bool(misplaced > max(FEWEST_STARS, CONTRADICTING_SHARE * len(proved)))
