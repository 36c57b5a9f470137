"""Check one pose against the pixels of its reference."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from edge_retrieval.images import Raster
from edge_retrieval.native import Array
from edge_retrieval.photos import evidence
from edge_retrieval.photos.alignment import Alignment, align
from edge_retrieval.photos.colours import colour_error
from edge_retrieval.photos.index import Hits
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.poses import Pose, recounted
from edge_retrieval.photos.rasters import Mipmap, grey_of
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.settings import Settings
from edge_retrieval.photos.units import project

# A rough pose improves with each round, as more of the reference comes within reach of its patches.
MOST_ROUNDS = 5
# Refining stops when a round moves the pose by less than this many working pixels, or adds less than this support.
SETTLED_PIXELS, LEAST_GAIN = 0.5, 1.1
# A pose that is this alike already may move twice as far: its refinement rests on patches all over.
CLEAR_LIKENESS = 0.5
# With fewer agreeing patches and less mean likeness than this, a pose is not worth another round.
HOPELESS_SUPPORT, HOPELESS_LIKENESS = 3.0, 0.2
# Where features agree and patches do not, the picture may be blurred: they are compared again at this side.
BLURRED_SIDE, BLURRED_LIKENESS = 64, 0.45
# A pose that squeezes one direction this many times more than the other is a collapse, not a view.
MOST_SQUEEZE = 12


@dataclass(frozen=True, eq=False)
class Target:
    """A reference's thumbnail, mapped to its units."""

    settings: Settings
    extent: Array
    colour: Mipmap
    grey: Mipmap

    @classmethod
    def load(cls, pack: PhotoPack, reference: int) -> "Target":
        pixels, extent = pack.thumbnail(reference), pack.extents[reference]
        scale_x, scale_y = (extent / pixels.shape[1::-1]).tolist()
        colour = Raster(pixels, (scale_x, scale_y), (scale_x / 2, scale_y / 2))
        return cls(pack.settings, extent, Mipmap(colour), Mipmap(grey_of(colour)))


@dataclass(frozen=True, eq=False)
class Sighting:
    """A pose that has been checked, with whatever result."""

    pose: Pose
    target: Target
    alignment: Alignment
    colour_error: float
    objection: float
    evidence: float  # what is left of its merit after the objection

    @property
    def accepted(self) -> bool:
        return self.evidence > evidence.ACCEPT

    @functools.cached_property
    def outline(self) -> Array:
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self.target.extent
        return project(self.alignment.homography, corners).astype(np.float32)

    @property
    def agreeing_area(self) -> float:
        """In square units of the query."""
        return self.alignment.support * self.alignment.window.cell_in_query**2

    def contains(self, point: tuple[float, float]) -> bool:
        return cv2.pointPolygonTest(self.outline, point, False) >= 0

    def agreement_at(self, points: Array) -> Array:
        """For points of the query: the best agreement of a patch that covers each."""
        (x, y), (own_x, own_y) = points.T[..., None], self.alignment.seen.T
        gaps = np.maximum(np.abs(x - own_x), np.abs(y - own_y))
        return (self.alignment.agreement * (gaps < self.alignment.window.cell_in_query)).max(axis=1, initial=0)


def verify(pose: Pose, other_inliers: float, target: Target, scene: Scene, hits: Hits | None = None) -> Sighting | None:
    """None if the pose is degenerate. With `hits`, its inliers are counted again after it has been refined."""
    best = align(target.grey, target.extent, scene.grey, scene.frame, pose.homography)
    if best is None:
        return None
    if best.mean_likeness > BLURRED_LIKENESS and best.share < 0.2:
        coarse = align(target.grey, target.extent, scene.grey, scene.frame, best.homography, BLURRED_SIDE)
        best = coarse if coarse and coarse.support > best.support else best
    for _ in range(MOST_ROUNDS - 1):
        is_settled = best.moved < SETTLED_PIXELS * (2 if best.mean_likeness > CLEAR_LIKENESS else 1)
        if is_settled or (best.support < HOPELESS_SUPPORT and best.mean_likeness < HOPELESS_LIKENESS):
            break
        again = align(target.grey, target.extent, scene.grey, scene.frame, best.homography)
        if again is None:
            return None
        gain = again.support / max(best.support, 1e-6)
        best = again if gain > 0.9 else best
        if gain < LEAST_GAIN:
            break
    if not _is_a_view(best.homography, target.extent):
        return None
    colours = 0.0
    if best.support > HOPELESS_SUPPORT:
        colours = colour_error(best, target.colour, scene.colour)
        pose = recounted(pose, best.homography, hits) if hits else pose
    objection = evidence.objection(best, colours, target.settings)
    merit = evidence.merit(pose, other_inliers, best, target.settings)
    return Sighting(pose, target, best, colours, objection, merit - objection)


def _is_a_view(homography: Array, extent: Array) -> bool:
    """Whether the outline is wholly in front of the camera, and so convex; not mirrored; and not flattened."""
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    width, height = extent.tolist()
    if not i + min(0, g * width) + min(0, h * height) > 0:
        return False
    x, y = width / 2, height / 2
    depth = g * x + h * y + i
    u, v = (a * x + b * y + c) / depth, (d * x + e * y + f) / depth
    a, b, d, e = a - u * g, b - u * h, d - v * g, e - v * h
    # For a 2×2 map with singular values s and t, the squared norm over the determinant is s/t + t/s.
    return bool(a * a + b * b + d * d + e * e < MOST_SQUEEZE * (a * e - b * d))
