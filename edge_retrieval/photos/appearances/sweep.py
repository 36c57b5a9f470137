"""Check every reference that a query's features point to, where `find` would stop at the best."""

from collections.abc import Container
from dataclasses import dataclass

import cv2
import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos.appearances.stop_list import without_overlays
from edge_retrieval.photos.features import Features
from edge_retrieval.photos.index import InvertedFile
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.poses import find_poses
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.units import project
from edge_retrieval.photos.verification import Sighting, Target, verify

# Words looked up for each feature, and how many times more hits it keeps than for `find`: here many are right.
PROBES, CROWD = 4, 3
# Poses are worked out for this many references at first, and for four times as many while the last still verify.
SHORTLIST = 150
# Poses are checked from the strongest down, until this many in a row have failed.
PATIENCE = 12
LEAST_SCORE = 3.0
# A picture shows the subject if it shows this share of it, or if this share of the picture is a detail of it.
# Two photos that only meet at their edges are of different things.
LEAST_SHOWN = 0.3


@dataclass(frozen=True, eq=False)
class Subject:
    """Where a picture shows what is being searched for."""

    polygon: Array  # (corners, 2) float32, convex, in that picture's units
    share: float = 1.0  # of the whole that the user asked about

    def mapped(self, homography: Array) -> "Subject":
        return Subject(project(homography, self.polygon).astype(np.float32), self.share)


@dataclass(frozen=True, eq=False)
class Link:
    """A reference that is verified to show part of a query."""

    reference: int
    homography: Array  # 3×3, from its units to the query's
    subject: Subject
    inliers: int
    evidence: float


def sweep(
    pack: PhotoPack, index: InvertedFile, features: Features, scene: Scene, subject: Subject, known: Container[int]
) -> list[Link]:
    """The references, but for those already known, that show the scene's subject."""
    hits = without_overlays(index.search(features, PROBES, CROWD), len(pack), scene.frame)
    links: dict[int, Link] = {}
    tried: set[int] = set()
    shortlist = SHORTLIST
    while True:
        failures = 0
        for pose in find_poses(pack, hits, shortlist):
            if failures >= PATIENCE or pose.score < LEAST_SCORE:
                break
            if pose.reference in tried or pose.reference in known:
                continue
            tried.add(pose.reference)
            sighting = verify(pose, 0.0, Target.load(pack, pose.reference), scene)
            link = _link(sighting, subject) if sighting and sighting.accepted else None
            failures = 0 if link else failures + 1
            if link:
                links[pose.reference] = link
        if shortlist >= len(pack) or len(links) < shortlist / 2:
            return list(links.values())
        shortlist *= 4


def _link(sighting: Sighting, subject: Subject) -> Link | None:
    area, polygon = cv2.intersectConvexConvex(sighting.outline, subject.polygon)
    if area <= 0:
        return None
    homography, share = sighting.alignment.homography, subject.share * area / cv2.contourArea(subject.polygon)
    shown = Subject(polygon.reshape(-1, 2), share).mapped(np.linalg.inv(homography))
    if max(share, cv2.contourArea(shown.polygon) / sighting.target.extent.prod()) < LEAST_SHOWN:
        return None
    return Link(sighting.pose.reference, homography, shown, sighting.pose.inliers, sighting.evidence)
