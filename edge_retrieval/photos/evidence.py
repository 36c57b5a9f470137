"""How much the two witnesses of a pose, its features and its patches, say for it."""

import math

from edge_retrieval.photos.alignment import Alignment
from edge_retrieval.photos.poses import Pose

ACCEPT = 0.0


def weigh(pose: Pose, other_views: float, alignment: Alignment, colour_error: float) -> float:
    like = float(alignment.likeness.sum()) / max(len(alignment.likeness), 100)
    return (
        math.log((alignment.support + 3) / 23)
        + 2.0 * (like - 0.25)
        + 0.25 * math.log(min(pose.score + other_views, 40) / 10)
        + 0.4 * math.log(min(pose.spread + 10, 110) / 80)
        - 8 * max(0, colour_error - 0.14)
    )


def confidence(evidence: float) -> float:
    return 1 / (1 + math.exp(-3 - 3 * evidence))
