"""One object, one answer: settle which of the sightings that claim the same place is the true one."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from edge_retrieval.photos import alignment_kernels as kernels
from edge_retrieval.photos import colours, evidence
from edge_retrieval.photos.alignment import Window
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.units import project
from edge_retrieval.photos.verification import Sighting

# Sightings of one item are the same object when their outlines share this much of the smaller.
SAME_OBJECT = 0.3
# Sightings of different items are rivals when this share of what agrees with the weaker agrees with the stronger too.
SAME_EVIDENCE = 0.35
# A rival this far behind in evidence has lost without a closer look.
OUT_OF_THE_RACE = 0.9
# Another reference fits a place far better when this many times as much of it agrees.
FAR_BETTER = 1.5
# Rivals are compared at up to this many pixels square.
DUEL_SIDE = 160
# Two references begin to differ in a patch below the first correlation, and differ fully at the second.
DIFFERENT = (0.9, 0.6)
# What a unit of colour error, and a doubling of the agreeing area, are worth in patches that side with one rival.
COLOUR_WORTH, AREA_WORTH = 70.0, 3.0
# With a smaller lead than this, the picture does not tell two rivals apart.
DECISIVE = 1.0


@dataclass
class Claim:
    """An object: its best sighting, and those of other items that the picture supports as well."""

    best: Sighting
    equals: list[Sighting] = field(default_factory=list)


def settle(sightings: list[Sighting], scene: Scene) -> list[Claim]:
    claims: list[Claim] = []
    for sighting in sorted(sightings, key=lambda each: -each.evidence):
        claim = next((claim for claim in claims if _same_object(claim.best, sighting)), None)
        if claim is None:
            claims += [Claim(sighting)] if sighting.accepted and not _is_overruled(sighting, sightings) else []
        elif all(sighting.pose.item != each.pose.item for each in [claim.best, *claim.equals]):
            if sighting.evidence < claim.best.evidence - OUT_OF_THE_RACE:
                continue
            margin = lead(claim.best, sighting, scene)
            if margin < -DECISIVE and sighting.accepted:
                claim.best, claim.equals = sighting, []
            elif margin < DECISIVE:
                claim.equals.append(sighting)
    return claims


def _is_overruled(sighting: Sighting, sightings: list[Sighting]) -> bool:
    """A poor fit may escape an objection that a better fit of the same place has brought to light."""
    return any(
        other.agreeing_area
        > sighting.agreeing_area * (1 if other.pose.reference == sighting.pose.reference else FAR_BETTER)
        and other.objection > sighting.objection + sighting.evidence - evidence.ACCEPT
        and not other.accepted
        and _same_object(other, sighting)
        for other in sightings
    )


def _same_object(stronger: Sighting, weaker: Sighting) -> bool:
    shared = cv2.intersectConvexConvex(stronger.outline, weaker.outline)[0]
    overlap = shared / max(min(cv2.contourArea(stronger.outline), cv2.contourArea(weaker.outline)), 1e-6)
    if overlap <= 0 or stronger.pose.item == weaker.pose.item:
        return overlap > SAME_OBJECT
    # Outlines alone do not say: of two books in a pile, one lies largely within the other's.
    weak = weaker.alignment
    return bool(weak.agreement @ stronger.agreement_at(weak.seen) > SAME_EVIDENCE * weak.support)


def lead(one: Sighting, other: Sighting, scene: Scene) -> float:
    """By how many patches the query sides with `one`, in the places where the two references differ."""
    to_query = one.alignment.homography
    to_other = np.linalg.solve(other.alignment.homography, to_query)
    other_zoom = one.alignment.window.zoom / other.alignment.window.zoom
    finest = max(one.target.grey.step, other.target.grey.step / other_zoom), scene.grey.step
    window = Window.fit(to_query, one.target.extent, scene.frame, finest, DUEL_SIDE) or one.alignment.window
    via_other = window.with_zoom(other_zoom)
    own, seen = window.gradients(one.target.grey, None, 0), window.gradients(scene.grey, to_query, kernels.REACH)
    rival = via_other.gradients(other.target.grey, to_other, kernels.REACH)
    inner = slice(kernels.REACH, -kernels.REACH)
    pairs = (own, rival), (own, seen), (np.ascontiguousarray(rival[:, inner, inner]), seen)
    alike, for_one, for_other = (window.match(*pair)[:, kernels.PEAK] for pair in pairs)
    centres = window.centres
    in_query, in_other = project(to_query, centres), project(to_other, centres)
    common = ((in_query > 0) & (in_query < scene.frame) & (in_other > 0) & (in_other < other.target.extent)).all(axis=1)
    # A patch that is hidden or in glare fits neither, and has no say.
    say = common * np.interp(-alike, [-DIFFERENT[0], -DIFFERENT[1]], [0, 1]) * (np.maximum(for_one, for_other) > 0.5)
    shapes = float(say @ (for_one - for_other))

    query_colours = window.sample(scene.colour, to_query, 0, colours.COARSEN)
    weights = colours.sample_weights(window, common * np.maximum(for_one, for_other).clip(0, 1) ** 2)
    own_colours = window.sample(one.target.colour, None, 0, colours.COARSEN)
    other_colours = via_other.sample(other.target.colour, to_other, 0, colours.COARSEN)
    errors = [colours.mean_error(each, query_colours, weights) for each in (own_colours, other_colours)]
    # One may explain far more of the picture, as a whole poster does beside a detail of it.
    doublings = math.log2((one.agreeing_area + 1) / (other.agreeing_area + 1))
    area = math.copysign(max(0.0, abs(doublings) - 0.5), doublings)
    return shapes + COLOUR_WORTH * (errors[1] - errors[0]) + AREA_WORTH * area
