"""Check every reference that a query's features point to, where `find` would stop at the best."""

import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos.appearances.stop_list import StopList, only
from edge_retrieval.photos.features import Features
from edge_retrieval.photos.index import NEIGHBOURS, Hits, InvertedFile
from edge_retrieval.photos.index_kernels import REFERENCE_SHIFT
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.poses import find_poses
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.units import project
from edge_retrieval.photos.verification import Sighting, Target, verify
from edge_retrieval.storage.memory import Budget


@dataclass(frozen=True)
class Effort:
    probes: int  # words looked up for each feature; half as many in a small vocabulary, whose words are broad
    crowds: tuple[int, ...]  # times as many hits as `find` keeps. Few let faint results stand out, and many hold all.
    shortlist: int  # references whose poses are worked out at first; more follow while many verify
    patience: int  # poses are checked from the strongest down, until this many in a row have failed


# The user's own query deserves more than each of the many results that search in their turn.
FIRST, LENT = Effort(10, (1, 4, 16, 64), 100, 12), Effort(4, (2,), 24, 4)
# The next crowd is tried when there are this many results to each unit of the last, since more may be crowded out.
CROWDED = 3
# Room for the hits of all features together, if the budget allows, and what each takes while it is worked on.
MOST_HITS, LEAST_HITS, BYTES_PER_HIT = 500_000, 100_000, 56
# A weaker pose is not worth checking.
LEAST_SCORE = 3.0
# A picture shows the subject if it shows this share of it, or if this share of the picture is a detail of it.
# Two photos that only meet at their edges are of different things.
LEAST_SHOWN = 0.3
# At most this share of what agrees may lie under a logo or subtitles.
MOST_OVERLAID = 0.5
# Decoded thumbnails that are kept, since the lenders of one search try much the same references.
CACHED_TARGETS = 16


@dataclass(frozen=True, eq=False)
class Subject:
    """Where a picture shows what is being searched for."""

    polygon: Array  # (corners, 2) float32, convex, in that picture's units
    share: float = 1.0  # of the whole that the user asked about

    def holds(self, points: Array) -> Array:
        """Inside a convex polygon, a point is on the same side of every edge."""
        corners = self.polygon @ (1, 1j)
        sides = (((points @ (1, 1j))[:, None] - corners) * (np.roll(corners, -1) - corners).conj()).imag
        return (sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)

    def mapped(self, homography: Array) -> "Subject":
        return Subject(project(homography, self.polygon).astype(np.float32), self.share)


@dataclass(frozen=True, eq=False)
class Link:
    """A reference that is verified to show a query's subject."""

    reference: int
    homography: Array  # 3×3, from its units to the query's
    subject: Subject
    inliers: int
    evidence: float


class Sweeper:
    def __init__(self, pack: PhotoPack, index: InvertedFile, budget: Budget) -> None:
        self._pack, self._index, self._budget = pack, index, budget
        self._target = functools.lru_cache(CACHED_TARGETS)(functools.partial(Target.load, pack))

    def sweep(
        self, features: Features, scene: Scene, subject: Subject, effort: Effort, known: Collection[int] = ()
    ) -> list[Link]:
        """The references, but for those already known, that show the scene's subject."""
        links: list[Link] = []
        tried, stop_list = set(known), None
        probes = effort.probes if self._pack.settings.depth > 2 else effort.probes // 2
        for crowd in effort.crowds:
            hits = self._hits(features, probes, crowd)
            # The user may ask where the logo appears, but a result may not.
            stop_list = stop_list or StopList(hits, len(self._pack), scene.frame, may_be_asked_for=effort is FIRST)
            links += self._verified(stop_list.applied_to(hits), stop_list, scene, subject, effort, tried)
            if len(links) < CROWDED * crowd:
                break
        return links

    def _hits(self, features: Features, probes: int, crowd: int) -> Hits:
        """The more hits each feature may have, the fewer features are asked, so that memory stays the same."""
        most = MOST_HITS
        while most > LEAST_HITS and not self._budget.fits(most * BYTES_PER_HIT):
            most //= 2
        self._budget.require(most * BYTES_PER_HIT, f"{self._pack.reader.path}: listing every appearance")
        best = slice(most // (crowd * NEIGHBOURS))
        return self._index.search(Features(features.points[best], features.codes[best], features.sure[best]), probes, crowd)

    def _verified(
        self, hits: Hits, stop_list: StopList, scene: Scene, subject: Subject, effort: Effort, tried: set[int]
    ) -> Iterator[Link]:
        """A shortlist at a time, for as long as many of it verify. Adds to `tried`."""
        found = effort.shortlist
        while found >= effort.shortlist / 2:
            found = failures = 0
            for pose in find_poses(self._pack, _without(hits, tried, len(self._pack)), effort.shortlist):
                if failures >= effort.patience or pose.score < LEAST_SCORE:
                    break
                if pose.reference not in tried:
                    tried.add(pose.reference)
                    sighting = verify(pose, 0.0, self._target(pose.reference), scene)
                    link = _link(sighting, subject, stop_list) if sighting and sighting.accepted else None
                    found, failures = (found + 1, 0) if link else (found, failures + 1)
                    if link:
                        yield link


def _without(hits: Hits, references: set[int], count: int) -> Hits:
    wanted = np.ones(count, bool)
    wanted[list(references)] = False
    return only(hits, wanted[hits.places >> REFERENCE_SHIFT])


def _link(sighting: Sighting, subject: Subject, stop_list: StopList) -> Link | None:
    patches = sighting.alignment
    if patches.agreement @ stop_list.covers(patches.seen) > MOST_OVERLAID * patches.support:
        return None
    area, polygon = cv2.intersectConvexConvex(sighting.outline, subject.polygon)
    if area <= 0:
        return None
    homography, share = sighting.alignment.homography, subject.share * area / cv2.contourArea(subject.polygon)
    shown = Subject(polygon.reshape(-1, 2), share).mapped(np.linalg.inv(homography))
    if max(share, cv2.contourArea(shown.polygon) / sighting.target.extent.prod()) < LEAST_SHOWN:
        return None
    return Link(sighting.pose.reference, homography, shown, sighting.pose.inliers, sighting.evidence)
