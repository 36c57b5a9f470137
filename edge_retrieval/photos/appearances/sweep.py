"""Check every reference that a query's features point to, where `find` would stop at the best."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos.alignment import Alignment
from edge_retrieval.photos.appearances.stop_list import StopList, fills_the_query, only
from edge_retrieval.photos.appearances.subject import Subject
from edge_retrieval.photos.evidence import ACCEPT
from edge_retrieval.photos.features import Features
from edge_retrieval.photos.index import NEIGHBOURS, Hits, InvertedFile
from edge_retrieval.photos.index_kernels import REFERENCE_SHIFT
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.poses import find_poses
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.verification import Sighting, Target, verify
from edge_retrieval.storage.memory import Budget


@dataclass(frozen=True)
class Effort:
    probes: int  # words looked up for each feature; half as many in a small vocabulary, whose words are broad
    crowds: tuple[int, ...]  # times as many hits as `find` keeps. Few let faint results stand out, and many hold all.
    shortlist: int  # references whose poses are worked out at first; more follow while many verify
    patience: int  # poses are checked from the strongest down, until this many in a row have failed
    with_overlays: bool  # whether what the stop list holds may itself be the subject


# The user's own query deserves more than each of the many results that search in their turn.
FIRST, LENT = Effort(10, (1, 4, 16, 64), 100, 16, True), Effort(4, (2,), 24, 4, False)
# Room for the hits of all features together, if the budget allows, and what each takes while it is worked on.
MOST_HITS, LEAST_HITS, BYTES_PER_HIT = 500_000, 100_000, 56
# A weaker pose is not worth checking.
LEAST_SCORE = 3.0
# A thing that is small in a picture has too few features and patches there for `find`. It is still listed if all of
# it fits closely: this many patches and this share of its area, with this correlation and about the same colours.
COPY_PATCHES, COPY_SHARE, COPY_LIKENESS, COPY_COLOUR_ERROR = 16, 0.75, 0.7, 0.07
# Decoded thumbnails that are kept, since the lenders of one search try much the same references.
CACHED_TARGETS = 16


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
        self._neighbours = NEIGHBOURS[pack.settings.code_words]
        self._target = functools.lru_cache(CACHED_TARGETS)(functools.partial(Target.load, pack))

    def sweep(
        self, features: Features, scene: Scene, subject: Subject, effort: Effort, known: Collection[int] = ()
    ) -> list[Link]:
        """The references, but for those already known, that show the scene's subject."""
        links: list[Link] = []
        tried, tried_whole, stop_list = set(known), set(known), None
        probes = effort.probes if self._pack.settings.depth > 2 else effort.probes // 2
        for crowd in effort.crowds:
            hits, before = self._hits(features, probes, crowd), len(links)
            stop_list = StopList(hits, len(self._pack), scene.frame) if stop_list is None else stop_list
            links += self._verified(stop_list.applied_to(hits), stop_list.allows, scene, subject, effort, tried)
            if stop_list and effort.with_overlays:
                tried_whole.update(link.reference for link in links)
                links += self._verified(hits, fills_the_query, scene, subject, effort, tried_whole)
                tried.update(link.reference for link in links)
            # As long as more room brings many more results, others may still be crowded out.
            if len(links) - before < crowd - 1 and len(links) < crowd * self._neighbours / 3:
                break
        return links

    def _hits(self, features: Features, probes: int, crowd: int) -> Hits:
        """The more hits each feature may have, the fewer features are asked, so that memory stays the same."""
        most = MOST_HITS
        while most > LEAST_HITS and not self._budget.fits(most * BYTES_PER_HIT):
            most //= 2
        self._budget.require(most * BYTES_PER_HIT, f"{self._pack.reader.path}: listing every appearance")
        best = slice(most // (crowd * self._neighbours))
        return self._index.search(
            Features(features.points[best], features.codes[best], features.sure[best]), probes, crowd
        )

    def _verified(
        self,
        hits: Hits,
        allows: Callable[[Alignment], bool],
        scene: Scene,
        subject: Subject,
        effort: Effort,
        tried: set[int],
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
                    link = _link(sighting, subject) if sighting and allows(sighting.alignment) else None
                    found, failures = (found + 1, 0) if link else (found, failures + 1)
                    if link:
                        yield link


def _without(hits: Hits, references: set[int], count: int) -> Hits:
    wanted = np.ones(count, bool)
    wanted[list(references)] = False
    return only(hits, wanted[hits.places >> REFERENCE_SHIFT])


def _link(sighting: Sighting, subject: Subject) -> Link | None:
    if not (sighting.accepted or _is_small_copy(sighting)):
        return None
    homography, pose = sighting.alignment.homography, sighting.pose
    shown = subject.in_reference(homography, sighting.target.extent)
    return Link(pose.reference, homography, shown, pose.inliers, max(sighting.evidence, ACCEPT)) if shown else None


def _is_small_copy(sighting: Sighting) -> bool:
    patches = sighting.alignment
    agrees = patches.support >= max(COPY_PATCHES, COPY_SHARE * len(patches.usable))
    return agrees and patches.mean_likeness >= COPY_LIKENESS and sighting.colour_error <= COPY_COLOUR_ERROR
