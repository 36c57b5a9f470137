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

    def find(self, scene: Scene) -> Recognition | Unrecognised | None:
        """None if no pattern is verified."""
        candidates = [self._one_an_item(equals, scene) for equals in self.objects(scene)]
        matches = tuple(each[0] for each in candidates if len(each) == 1)
        ambiguous = tuple(
            Ambiguity(tuple(Guess(match.item, match.reference) for match in each), each[0].outline)
            for each in candidates
            if len(each) > 1
        )
        if matches:
            return Recognition(matches, ambiguous)
        return Unrecognised.between(ambiguous) if ambiguous else None

    def objects(self, scene: Scene) -> list[list[Sighting]]:
        """For each sheet in the scene, its best sighting and those that are as good."""
        objects: list[list[Sighting]] = []
        for sighting in next(filter(None, self._matcher.attempts(scene)), []):
            marks = len(sighting.seen)
            equals = next((each for each in objects if len(each[0].seen & sighting.seen) > SAME_OBJECT * marks), None)
            if equals is None:
                objects.append([sighting])
            elif len(equals[0].seen) - marks < max(LEAD_MARKS, LEAD_SHARE * marks):
                equals.append(sighting)
        self._index.rest()
        return objects

    def _one_an_item(self, sightings: list[Sighting], scene: Scene) -> list[Match]:
        matches: dict[str, Match] = {}
        for sighting in sightings:
            reference, to_query = (
                self._pack.reference(sighting.reference),
                units.to_pixels(scene.unit) @ sighting.homography,
            )
            # At the threshold chance is already out of the question; what remains is a sheet that shares many marks.
            confidence = 1 - 0.05 * math.exp(1 - sighting.log_odds / ACCEPT_LOG_ODDS)
            matches.setdefault(reference.item, match_of(reference, to_query, len(sighting.seen), confidence))
        return list(matches.values())
