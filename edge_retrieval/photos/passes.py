"""One query's search: passes of rising effort, until what the picture shows is settled."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_retrieval.photos.evidence import ACCEPT
from edge_retrieval.photos.features import MILD_TILTS, STEEP_TILTS, Features, Look, extract
from edge_retrieval.photos.index import Hits, InvertedFile
from edge_retrieval.photos.look_alikes import Claim, settle
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.poses import Pose, find_poses
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.verification import Sighting, Target, verify

# Once something is found, a further pose needs this score to be checked.
LEAST_FURTHER_SCORE = 2.5
# A pose of another item in the same place is checked as a look-alike if it has this share of the winner's score.
RIVAL_SCORE = 0.25
# A pose that has failed is checked again only when later passes have raised its score this many times.
RETRY_GAIN = 1.4
# What the other views of an item add to a pose, for each of their inliers beyond those that chance gives.
OTHER_VIEWS, CHANCE_INLIERS = 0.5, 4
# A pose this strong is checked however many have failed: on a shelf, many fail as look-alikes of each other.
STRONG_SCORE = 7.5
MOST_CHECKS = 200
# A pose of another item beside the one found, with this score, is worth a closer look. Lower slows more queries.
HINT_SCORE = 2.6
# One object ends the search if it has this much evidence, and fills this share of the frame or of its features.
SURE_EVIDENCE, LARGE_AREA, MOST_FEATURES = 0.5, 0.15, 0.3


@dataclass(frozen=True)
class Pass:
    close: bool  # on the larger raster, or else on the first
    looks: tuple[Look, ...]
    probes: int  # words looked up for each feature
    shortlist: int  # references whose poses are worked out
    failures: int  # poses that may fail their check before the pass gives up


def passes_for(pack: PhotoPack, thorough: bool) -> tuple[Pass, ...]:
    """A glance, a close look, and looks from the side. The steepest are seldom worth their time."""
    settings = pack.settings
    probes = 4 if settings.depth > 2 else 2
    shortlist = round(10 + math.sqrt(len(pack)) / 2)
    glance = Pass(False, (Look(350),), probes, shortlist, failures=1)
    steep = [Pass(True, (Look(400, tilt),), probes, 2 * shortlist, failures=2) for tilt in STEEP_TILTS if thorough]
    if settings.has_tilted_copies:
        # The references have been tilted already, so the time goes to more features.
        return glance, Pass(True, (Look(1500, upright=1200),), probes, 2 * shortlist, failures=5), *steep
    close = Pass(True, (Look(1000),), probes, 2 * shortlist, failures=5)
    aside = Pass(False, tuple(Look(200, tilt) for tilt in MILD_TILTS), probes - 1, 2 * shortlist, failures=4)
    return glance, close, aside, *steep


class Search:
    def __init__(
        self,
        pack: PhotoPack,
        index: InvertedFile,
        target: Callable[[int], Target],
        scene: Scene,
        preferred: Sequence[int],
    ) -> None:
        self._pack, self._index, self._target, self._scene, self._preferred = pack, index, target, scene, preferred
        self._hits: Hits | None = None
        self._checked: list[Pose] = []
        self.sightings: list[Sighting] = []
        self.claims: list[Claim] = []
        self.poses: list[Pose] = []
        self.richest = Features(
            np.empty((0, 5), np.float32), *np.empty((2, 0, 2), np.uint64)
        )  # of the pass that took the most

    @property
    def features(self) -> int:
        return len(self._hits.points) if self._hits else 0

    def run(self, effort: Pass) -> None:
        grey = self._scene.close if effort.close else self._scene.glance
        grey = self._scene.affordable(grey, effort.looks)
        parts = [extract(grey, look, self._pack.projection, both_directions=effort.close) for look in effort.looks]
        features = Features.joined(parts)
        self.richest = max(self.richest, features, key=len)
        hits = self._index.search(features, effort.probes)
        self._hits = self._hits + hits if self._hits else hits
        self.poses = find_poses(self._pack, self._hits, effort.shortlist, self._preferred)
        self._check(self.poses, effort.failures)
        self.claims = settle(self.sightings, self._scene)

    def consider(self, poses: Sequence[Pose]) -> None:
        """Check poses that were found in another way than by the index."""
        checked = (verify(pose, 0.0, self._target(pose.reference), self._scene) for pose in poses)
        self.sightings += filter(None, checked)
        self.claims = settle(self.sightings, self._scene)

    def is_settled(self, effort: Pass) -> bool:
        """Whether a harder pass is unlikely to change the answer."""
        if effort.close or not self.claims or self._hits is None:
            return bool(self.claims)
        claim, *others = self.claims
        if others or claim.equals or claim.best.evidence < SURE_EVIDENCE:
            return False
        beside = (pose for pose in self.poses if pose.item != claim.best.pose.item and pose.score > HINT_SCORE)
        if any(not claim.best.contains(pose.middle) for pose in beside):
            return False
        if cv2.contourArea(claim.best.outline) > LARGE_AREA * math.prod(self._scene.frame):
            return True
        sample = self._hits.points[::4, :2].tolist()
        return bool(np.mean([claim.best.contains(point) for point in sample]) > MOST_FEATURES)

    def _check(self, poses: list[Pose], failures: int) -> None:
        views: defaultdict[int, dict[int, Pose]] = defaultdict(dict)
        for pose in poses:
            views[pose.item].setdefault(pose.reference, pose)

        def other_inliers(pose: Pose) -> float:
            others = (other for other in views[pose.item].values() if other.reference != pose.reference)
            return OTHER_VIEWS * sum(max(0, other.inliers - CHANCE_INLIERS) for other in others)

        # Each preferred reference gets one check that is not counted, so a wrong hint costs no answer.
        favoured = {pose.reference: pose for pose in reversed(poses) if pose.reference in self._preferred}.values()
        for pose in sorted(
            poses, key=lambda pose: (pose not in favoured, -pose.score * (1 + other_inliers(pose) / pose.inliers))
        ):
            if len(self._checked) >= MOST_CHECKS:
                break
            is_free = pose in favoured or pose.score > STRONG_SCORE or self._is_rival(pose)
            if (failures > 0 or is_free) and self._is_worth_checking(pose):
                accepted = self._verify(pose, other_inliers(pose))
                failures -= not (is_free or accepted)
        self._check_relatives()

    def _check_relatives(self) -> None:
        """Look-alikes share their features, so the index may propose any one of them. Try the rest in its place."""
        for sighting in [each for each in self.sightings if each.evidence + each.objection > ACCEPT]:
            pose = sighting.pose
            for relative in self._pack.relatives(pose.reference):
                tried = (each for each in self._checked if each.reference == relative)
                if len(self._checked) >= MOST_CHECKS or any(sighting.contains(each.middle) for each in tried):
                    continue
                stretch = np.diag([*(sighting.target.extent / self._pack.extents[relative]), 1])
                item, homography = int(self._pack.item_of[relative]), sighting.alignment.homography @ stretch
                self._verify(dataclasses.replace(pose, reference=relative, item=item, homography=homography), 0)

    def _verify(self, pose: Pose, other_inliers: float) -> bool:
        self._checked.append(pose)
        sighting = verify(pose, other_inliers, self._target(pose.reference), self._scene, self._hits)
        self.sightings += [sighting] if sighting else []
        return bool(sighting and sighting.accepted)

    def _is_rival(self, pose: Pose) -> bool:
        return any(
            each.accepted and pose.score > RIVAL_SCORE * each.pose.score and each.contains(pose.middle)
            for each in self.sightings
        )

    def _is_worth_checking(self, pose: Pose) -> bool:
        accepted = [each for each in self.sightings if each.accepted]
        if accepted and pose.score < min(LEAST_FURTHER_SCORE, RIVAL_SCORE * max(each.pose.score for each in accepted)):
            return False
        for each in accepted:
            if each.contains(pose.middle):
                if each.pose.item == pose.item:
                    return False
                is_rival = pose.score > RIVAL_SCORE * each.pose.score
                if not is_rival and each.agreement_at(np.array([pose.middle]))[0] > 0.3:
                    return False
        return not any(
            old.reference == pose.reference
            and math.dist(old.middle, pose.middle) < 0.3 * pose.spread
            and pose.score < RETRY_GAIN * old.score
            for old in self._checked
        )
