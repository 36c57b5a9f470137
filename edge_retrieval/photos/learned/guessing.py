"""When nothing verifies: ask what the picture looks like, check those references too, and rank what is left."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator

from edge_retrieval.errors import InputError, PackError
from edge_retrieval.photos.answers import Guess, Unrecognised
from edge_retrieval.photos.learned.codes import CodeIndex, ModelPath
from edge_retrieval.photos.learned.rescue import poses_among
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.passes import Search
from edge_retrieval.photos.poses import Pose
from edge_retrieval.photos.scene import Scene
from edge_retrieval.storage.memory import MB, Budget, return_freed_memory

# References that the codes put forward for verification. Each takes 20 ms, and a third seldom verifies.
CANDIDATES = 2
# Items that are named as similar.
SIMILAR = 5
LEAST_FEATURES = 20
# What each doubling of a failed pose's score adds to its reference's likeness, from this score on.
POSE_WORTH, FAINT_SCORE = 0.1, 2.0
# What running the network and checking its candidates take. Without that much room, no guess is made.
WORKING_BYTES = 10 * MB


class Guesser:
    def __init__(self, pack: PhotoPack, budget: Budget, model: ModelPath | None) -> None:
        self._pack, self._budget, self._index = pack, budget, CodeIndex(pack, model)
        if budget.mb is not None:
            # Loaded now, it is counted by all that sizes itself to the budget later.
            self._index.network.load(budget)

    @classmethod
    def open(cls, pack: PhotoPack, budget: Budget, model: ModelPath | None) -> tuple["Guesser | None", str | None]:
        """A pack still finds without its network. If that is missing or too large, the second result says so."""
        try:
            return cls(pack, budget, model), None
        except InputError as error:
            if model is not None or isinstance(error, PackError):
                raise
            return None, f"no guesses by likeness: {error}"

    def likeness(self, search: Search, scene: Scene) -> dict[int, float]:
        """Of the likest references, likest first. A blank picture looks like nothing."""
        if search.features < LEAST_FEATURES or not self._budget.fits(WORKING_BYTES):
            return {}
        likeness = self._index.like(scene.glance_rgb, self._budget)
        # Once it has freed the network's large buffers, glibc hoards up to twice their size.
        return_freed_memory()
        return likeness

    def rescue(self, likeness: dict[int, float], search: Search) -> None:
        """Have the search check the likest references. Likeness only picks them, and is no part of the evidence."""
        search.consider(poses_among(self._pack, search.richest, list(likeness)[:CANDIDATES]))

    def with_guesses(self, miss: Unrecognised, likeness: dict[int, float], search: Search) -> Unrecognised:
        """Twins that did verify, and only could not be told apart, come before anything that merely looks alike."""
        twins = miss.similar if miss.ambiguous else ()
        others = (guess for guess in self._ranked(likeness, search.poses) if all(guess.item != t.item for t in twins))
        return dataclasses.replace(miss, similar=(*twins, *itertools.islice(others, max(0, SIMILAR - len(twins)))))

    def _ranked(self, likeness: dict[int, float], poses: Iterable[Pose]) -> Iterator[Guess]:
        """The best view of each item. The network sees the whole and features see lettering: they seldom both fail."""
        scores: dict[int, float] = {}
        for pose in poses:
            scores[pose.reference] = max(scores.get(pose.reference, 0), pose.score)
        unlisted = min(likeness.values())

        def merit(number: int) -> float:
            return likeness.get(number, unlisted) + POSE_WORTH * math.log2(max(1, scores.get(number, 0) / FAINT_SCORE))

        best_views: dict[int, int] = {}
        for number in sorted(likeness.keys() | scores.keys(), key=merit, reverse=True):
            best_views.setdefault(int(self._pack.item_of[number]), number)
        return (Guess(view.item, view.name) for view in map(self._pack.reference, best_views.values()))
