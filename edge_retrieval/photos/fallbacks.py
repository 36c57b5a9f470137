"""What `find` tries when descriptors settle nothing. A pack without patterns or codes imports none of it."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from edge_retrieval.photos.answers import Recognition, Unrecognised
from edge_retrieval.photos.learned import LEARNED
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.passes import Search
from edge_retrieval.photos.patterns import TABLE
from edge_retrieval.photos.scene import Scene
from edge_retrieval.storage.memory import Budget

if TYPE_CHECKING:
    from edge_retrieval.photos.learned.guessing import Guesser
    from edge_retrieval.photos.patterns.recognition import PatternFinder

Answer = Recognition | Unrecognised


class Fallbacks:
    def __init__(self, pack: PhotoPack, budget: Budget, model: str | os.PathLike[str] | None) -> None:
        self.patterns: PatternFinder | None = None
        self.guesser: Guesser | None = None
        # Why a pack's learned codes cannot be used, if they cannot.
        self.notice: str | None = None
        self._patterns_first = len(pack.reader.arrays.get(TABLE, ())) > len(pack) / 2
        if TABLE in pack.reader.arrays:
            from edge_retrieval.photos.patterns import recognition

            self.patterns = recognition.PatternFinder(pack, budget)
        if LEARNED in pack.reader.meta or model is not None:
            from edge_retrieval.photos.learned import guessing

            self.guesser, self.notice = guessing.Guesser.open(pack, budget, model)

    def first(self, scene: Scene) -> Answer | None:
        """In a pack that is mostly patterns, descriptors would spend their longest search and seldom succeed."""
        return self.patterns.find(scene) if self.patterns and self._patterns_first else None

    def improve(
        self, miss: Unrecognised, search: Search, scene: Scene, answer: Callable[[Search, Scene], Answer]
    ) -> Answer:
        """`answer` says what a search amounts to, once it has checked more candidates."""
        if self.patterns and not self._patterns_first and (by_arrangement := self.patterns.find(scene)) is not None:
            return by_arrangement
        if self.guesser is None or not (likeness := self.guesser.likeness(search, scene)):
            return miss
        if not miss.ambiguous:
            self.guesser.rescue(likeness, search)
        second = answer(search, scene)
        return second if isinstance(second, Recognition) else self.guesser.with_guesses(second, likeness, search)
