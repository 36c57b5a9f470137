"""What `find` tries when descriptors settle nothing."""

import dataclasses
import os
from collections.abc import Callable

from edge_retrieval.photos.answers import Recognition, Unrecognised
from edge_retrieval.photos.learned.guessing import CANDIDATES, SIMILAR, Guesser
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.passes import Search
from edge_retrieval.photos.patterns.index import TABLE
from edge_retrieval.photos.patterns.recognition import PatternFinder
from edge_retrieval.photos.scene import Scene
from edge_retrieval.storage.memory import Budget

# A picture with fewer features is blank, and looks like nothing.
LEAST_FEATURES = 20

Answer = Recognition | Unrecognised


class Fallbacks:
    def __init__(self, pack: PhotoPack, budget: Budget, model: str | os.PathLike[str] | None) -> None:
        self._patterns = PatternFinder(pack, budget) if TABLE in pack.reader.arrays else None
        self._guesser, self.notice = Guesser.open(pack, budget, model)

    def improve(
        self, miss: Unrecognised, search: Search, scene: Scene, answer: Callable[[Search, Scene], Answer]
    ) -> Answer:
        """`answer` says what a search amounts to, once it has checked more candidates."""
        if self._patterns and (by_arrangement := self._patterns.find(scene)) is not None:
            return by_arrangement
        if self._guesser is None or search.features < LEAST_FEATURES:
            return miss
        likeness = self._guesser.likeness(scene)
        search.consider(list(likeness)[:CANDIDATES])
        second = answer(search, scene)
        if isinstance(second, Recognition):
            return second
        # Twins that did verify, and only could not be told apart, come before anything that merely looks alike.
        twins = second.similar if second.ambiguous else ()
        others = [g for g in self._guesser.similar(likeness, search.poses) if all(g.item != t.item for t in twins)]
        return dataclasses.replace(second, similar=(*twins, *others[: max(0, SIMILAR - len(twins))]))
