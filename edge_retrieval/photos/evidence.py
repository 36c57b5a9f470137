"""How much the two witnesses of a pose, its features and its patches, say for it.

Evidence is a sum of logarithms, each 0 for a case on the edge: 15 agreeing patches, 14 inliers, and so on.
"""

import math

import numpy as np

from edge_retrieval.photos.alignment import Alignment
from edge_retrieval.photos.poses import Pose
from edge_retrieval.photos.settings import Settings

# Lower finds more buildings seen from elsewhere, and in the end takes a neighbour of the same style for them.
ACCEPT = 0.0
EDGE_SUPPORT = 15
# Mean likeness credits straight edges and blurred shapes, which never make a sharp patch.
EDGE_LIKENESS, LIKENESS_WEIGHT = 0.23, 2.5
# Inliers stop counting at a point: a shared logo has any number of them.
EDGE_INLIERS, MOST_INLIERS, INLIER_WEIGHT = 14, 30, 0.5
# A leaner pack gives fewer patches and inliers, true and false alike, so its edge lies lower by these powers.
FULL_THUMBNAIL, THUMBNAIL_POWER, FULL_FEATURES, FEATURES_POWER = 144, 1.0, 2000, 0.35
# Inliers that huddle are a logo or a word. Their spread counts in units, and as a share of the visible reference.
FULL_SPREAD, FULL_SPREAD_SHARE, SPREAD_WEIGHT = 80, 0.25, 0.35
# An object whose cells are smaller than this many units fills under a tenth of the frame, and has many places to occur.
FULL_CELL, SMALLNESS_WEIGHT = 13, 1.2
# Light and cameras explain colour errors up to this.
FREE_COLOUR_ERROR, COLOUR_WEIGHT = 0.05, 35.0
# Where one part fits as only print does, a remainder that does not fit at all is another cover of the same series.
# So a flat object that is more than about half hidden is given up, for the sake of not naming its sibling.
BEST_PATCHES, PRINT_FIT = 12, (0.87, 0.94)
UNLIKE, FREE_UNLIKE_SHARE, UNLIKE_WEIGHT = 0.25, 0.48, 22.0
# Against a thumbnail of the first side even print fits this much worse, and a poor fit may still be print.
THUMBNAIL_SIDES, COARSE_LOSS, COARSE_DOUBT = (96, 224), 0.1, 0.25
# Confidence is logistic in the evidence; benchmarks/photos_calibration.py fits and tests these two.
LOG_ODDS_AT_ZERO, LOG_ODDS_SLOPE = 1.5, 3.5


def merit(pose: Pose, other_inliers: float, alignment: Alignment, settings: Settings) -> float:
    """`other_inliers` is what other views of the same item add."""
    patches = max(len(alignment.likeness), 1)
    # A sliver of a reference is easily alike by chance, so the mean is taken over at least a hundred patches.
    likeness = alignment.mean_likeness * min(1, patches / 100)
    edge_support = EDGE_SUPPORT * min(1, settings.thumbnail_side / FULL_THUMBNAIL) ** THUMBNAIL_POWER
    inliers = (pose.inliers + other_inliers) / min(1, settings.features / FULL_FEATURES) ** FEATURES_POWER
    spread = pose.spread + 5
    spread_share = spread / (alignment.window.cell_in_query * math.sqrt(patches))
    return (
        math.log((alignment.support + 3) / (edge_support + 3))
        + LIKENESS_WEIGHT * (likeness - EDGE_LIKENESS)
        + INLIER_WEIGHT * math.log(min(inliers, MOST_INLIERS) / EDGE_INLIERS)
        + SPREAD_WEIGHT * math.log(min(1, spread / FULL_SPREAD) * min(1, spread_share / FULL_SPREAD_SHARE))
        + SMALLNESS_WEIGHT * math.log(min(1, alignment.window.cell_in_query / FULL_CELL))
    )


def objection(alignment: Alignment, colour_error: float, settings: Settings) -> float:
    """What is taken from the evidence because the query looks like a twin or a sibling of the reference."""
    if len(alignment.peaks) < BEST_PATCHES:
        return 0.0
    unlike_share = np.count_nonzero(alignment.likeness < UNLIKE) / len(alignment.likeness)
    best_fit = float(np.sort(alignment.peaks)[-BEST_PATCHES:].sum()) / BEST_PATCHES
    coarseness = np.interp(settings.thumbnail_side, THUMBNAIL_SIDES, (1, 0))
    is_print = np.interp(best_fit + COARSE_LOSS * coarseness, PRINT_FIT, (COARSE_DOUBT * coarseness, 1))
    sibling = UNLIKE_WEIGHT * is_print * max(0, unlike_share - FREE_UNLIKE_SHARE)
    return float(sibling + COLOUR_WEIGHT * max(0, colour_error - FREE_COLOUR_ERROR))


def confidence(evidence: float) -> float:
    """The chance that a match with this much evidence is right."""
    return 1 / (1 + math.exp(-LOG_ODDS_AT_ZERO - LOG_ODDS_SLOPE * evidence))
