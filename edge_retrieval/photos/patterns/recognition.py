"""Turn verified patterns into an answer: one to a place, and no guess between two that the picture shows equally."""

import math

from edge_retrieval.photos import units
from edge_retrieval.photos.answers import Ambiguity, Guess, Match, Recognition, Unrecognised
from edge_retrieval.photos.matches import match_of
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.patterns.index import PatternIndex
from edge_retrieval.photos.patterns.matching import ACCEPT_LOG_ODDS, PatternMatcher, Sighting
from edge_retrieval.photos.scene import Scene
from edge_retrieval.storage.memory import Budget

# Two sightings are of one object when they share this much of the weaker's marks.
SAME_OBJECT = 0.3
# The better of two must explain this many marks more, and this share more: words are missed at random.
LEAD_MARKS, LEAD_SHARE = 4, 0.1


class PatternFinder:
    def __init__(self, pack: PhotoPack, budget: Budget) -> None:
        self._pack, self._index = pack, PatternIndex(pack.reader, len(pack), budget)
        self._matcher = PatternMatcher(pack, self._index)

    def has(self, reference: int) -> bool:
        return reference in self._index.references

    def find(self, scene: Scene) -> Recognition | Unrecognised | None:
        """None if no pattern is verified."""
        objects = self._by_object(next(filter(None, self._matcher.attempts(scene)), []))
        candidates = [[self._match(sighting, scene) for sighting in rivals] for rivals in objects]
        matches = tuple(each[0] for each in candidates if len(each) == 1)
        ambiguous = tuple(
            Ambiguity(tuple(Guess(match.item, match.reference) for match in each), each[0].outline)
            for each in candidates
            if len(each) > 1
        )
        if matches:
            return Recognition(matches, ambiguous)
        return Unrecognised.between(ambiguous) if ambiguous else None

    def _by_object(self, best_first: list[Sighting]) -> list[list[Sighting]]:
        """For each object, its best sighting and those of other items that are as good."""
        objects: list[list[Sighting]] = []
        for sighting in best_first:
            marks = len(sighting.seen)
            rivals = next((each for each in objects if len(each[0].seen & sighting.seen) > SAME_OBJECT * marks), None)
            if rivals is None:
                objects.append([sighting])
            elif len(rivals[0].seen) - marks < max(LEAD_MARKS, LEAD_SHARE * marks):
                items = self._pack.item_of[[each.reference for each in rivals]]
                rivals += [] if self._pack.item_of[sighting.reference] in items else [sighting]
        return objects

    def _match(self, sighting: Sighting, scene: Scene) -> Match:
        # Even at the threshold, chance is out of the question; what remains is a sheet that shares many of its marks.
        confidence = 1 - 0.05 * math.exp(1 - sighting.log_odds / ACCEPT_LOG_ODDS)
        to_query = units.to_pixels(scene.unit) @ sighting.homography
        return match_of(self._pack.reference(sighting.reference), to_query, len(sighting.seen), confidence)
