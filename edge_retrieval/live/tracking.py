"""Follow recognised objects from frame to frame, at a fraction of the cost of recognising them.

    optical flow guesses the new pose -> patches of the reference refine it, and must still agree

So a pose never drifts, and every frame is checked against the reference, not merely against the frame before.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np

from edge_retrieval.guide.finder import GuideFinder
from edge_retrieval.guide.viewpoint import in_front
from edge_retrieval.images import Picture, Raster
from edge_retrieval.live.flow import motion
from edge_retrieval.native import Array
from edge_retrieval.photos import units
from edge_retrieval.photos.alignment import Alignment, align
from edge_retrieval.photos.answers import Match, Recognition, Unrecognised
from edge_retrieval.photos.rasters import Mipmap, halved
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.verification import Target

Answer = TypeVar("Answer")

# A full search runs at least this often, to see what has come into view and to tell look-alikes apart again.
SEARCH_EVERY_SECONDS, SEARCH_EVERY_FRAMES = 1.0, 30
# An object is followed while this many of its patches agree, and this share of those that did when it was recognised.
LEAST_SUPPORT, LEAST_KEPT = 12.0, 0.5
# After a step of more than this many working pixels, the alignment gets one more round.
SETTLED_PIXELS = 1.0
# An object stays through this many searches in a row that miss it, if its patches still agree.
MOST_MISSES = 2


@dataclass(frozen=True, eq=False)
class _Track:
    match: Match  # as last recognised
    reference: Mipmap
    extent: Array
    alignment: Alignment
    least_support: float
    misses: int = 0


class Tracker:
    """Answers for the frames of one camera, in order."""

    def __init__(self, finder: GuideFinder) -> None:
        self.finder = finder
        # Whether the last frame was answered without a search.
        self.tracked = False
        self._tracks: list[_Track] = []
        self._before: Raster | None = None
        self._searched_at, self._frames_since = 0.0, 0

    def see(self, picture: Picture, seconds: float, search: Callable[[Picture], Answer]) -> Answer | Recognition:
        """`search` is called when nothing is being followed, when something is lost, and once in a while."""
        scene = Scene(picture) if self._tracks else None
        followed = self._follow(scene) if scene else []
        self._frames_since += 1
        is_due = (
            not 0 <= seconds - self._searched_at < SEARCH_EVERY_SECONDS or self._frames_since >= SEARCH_EVERY_FRAMES
        )
        self.tracked = 0 < len(followed) == len(self._tracks) and not is_due
        self._tracks = followed
        if self.tracked:
            return Recognition(self._matches(followed, picture))
        answer = search(picture)
        self._searched_at, self._frames_since = seconds, 0
        missed = [
            replace(track, misses=track.misses + 1) for track in followed if scene and _stays(track, answer, scene)
        ]
        self._tracks = missed
        if isinstance(answer, Recognition):
            self._start(answer, scene or Scene(picture))
            return replace(answer, matches=answer.matches + self._matches(missed, picture))
        return Recognition(self._matches(missed, picture)) if missed else answer

    def _start(self, answer: Recognition, scene: Scene) -> None:
        tracks = [self._track_of(match, scene) for match in answer.matches]
        # If one of them cannot be followed, every frame is searched: it would otherwise come and go.
        self._tracks = [*filter(None, tracks), *self._tracks] if all(tracks) else []
        self._before = halved(scene.glance)

    def _track_of(self, match: Match, scene: Scene) -> _Track | None:
        pack = self.finder.pack
        number = next(n for n in pack.views_of(match.item) if pack.reference(n).name == match.reference)
        target = Target.load(pack, number)
        homography = np.linalg.inv(units.to_pixels(scene.unit)) @ match.homography @ _reference_to_pixels(match)
        alignment = align(target.grey, target.extent, scene.grey, scene.frame, homography / homography[2, 2])
        if alignment is None or alignment.support < LEAST_SUPPORT:
            return None
        return _Track(match, target.grey, target.extent, alignment, max(LEAST_SUPPORT, LEAST_KEPT * alignment.support))

    def _follow(self, scene: Scene) -> list[_Track]:
        before, now = self._before, halved(scene.glance)
        self._before = now
        if before is None or before.pixels.shape != now.pixels.shape:
            return []
        return [track for old in self._tracks if (track := _followed(old, before, now, scene))]

    def _matches(self, tracks: list[_Track], picture: Picture) -> tuple[Match, ...]:
        unit = units.query_unit(picture.width, picture.height)
        return tuple(self.finder.guided(_moved_match(track, unit), picture) for track in tracks)


def _followed(track: _Track, before: Raster, now: Raster, scene: Scene) -> _Track | None:
    last = track.alignment
    step = motion(before, now, last.seen[last.agreement > 0.5])
    if step is None:
        return None
    alignment = align(track.reference, track.extent, scene.grey, scene.frame, step @ last.homography)
    if alignment and alignment.moved > SETTLED_PIXELS:
        alignment = align(track.reference, track.extent, scene.grey, scene.frame, alignment.homography)
    if alignment is None or alignment.support < track.least_support:
        return None
    return replace(track, alignment=alignment) if in_front(alignment.homography, _corners(track)).all() else None


def _stays(track: _Track, answer: object, scene: Scene) -> bool:
    """Whether a search has merely missed this object. Whatever it says about the same place goes first."""
    if track.misses >= MOST_MISSES:
        return False
    matches = answer.matches if isinstance(answer, Recognition) else ()
    ambiguous = answer.ambiguous if isinstance(answer, Recognition | Unrecognised) else ()
    middle = np.average(track.alignment.seen, axis=0, weights=track.alignment.agreement) * scene.unit
    outlines = [each.outline for each in matches] + [each.outline for each in ambiguous]
    return all(cv2.pointPolygonTest(np.array(each, np.float32), middle.tolist(), False) < 0 for each in outlines)


def _moved_match(track: _Track, unit: float) -> Match:
    to_query = units.to_pixels(unit) @ track.alignment.homography
    homography = to_query @ np.linalg.inv(_reference_to_pixels(track.match))
    top, middle, bottom = ((a, b, c) for a, b, c in (homography / homography[2, 2]).tolist())
    a, b, c, d = ((x, y) for x, y in units.project(to_query, _corners(track)).tolist())
    inliers = int((track.alignment.agreement > 0.5).sum())
    return replace(track.match, homography=(top, middle, bottom), outline=(a, b, c, d), inliers=inliers)


def _reference_to_pixels(match: Match) -> Array:
    return units.to_pixels(units.reference_unit(*match.reference_size))


def _corners(track: _Track) -> Array:
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * track.extent
