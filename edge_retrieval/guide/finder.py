"""Recognition, with what the guide says about each match."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge_retrieval.guide.entries import Entry, Label
from edge_retrieval.guide.geography import Position
from edge_retrieval.guide.stored import Guide, Neighbour
from edge_retrieval.guide.viewpoint import Lens, Viewpoint, in_front, viewpoint
from edge_retrieval.images import Picture, Source, open_picture
from edge_retrieval.native import Array
from edge_retrieval.photos.answers import Match, Recognition, Unrecognised
from edge_retrieval.photos.finder import Finder
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.units import project

# Given a position, this many of the closest items are checked first. The radius allows for a poor fix and a far view.
PREFERRED_ITEMS, PREFERRED_WITHIN_M = 12, 2000


@dataclass(frozen=True)
class GuidedMatch(Match):
    """A match, and its item's guide. What the guide does not say is empty or None."""

    title: str
    description: str
    url: str
    position: Position | None
    width_m: float | None
    labels: tuple[Label, ...]  # those of the picture that matched, at pixels of the query
    viewpoint: Viewpoint | None
    nearby: tuple[Neighbour, ...]


class GuideFinder(Finder):
    """A Finder whose matches are GuidedMatches."""

    def __init__(
        self,
        pack: str | os.PathLike[str] | PhotoPack,
        memory_mb: float | None = None,
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(pack, memory_mb, model)
        self.guide = Guide(self.pack.reader)

    def find(
        self, source: Source, prefer: Iterable[str] = (), *, near: tuple[float, float] | None = None, **effort: Any
    ) -> Recognition | Unrecognised:
        """Items around `near`, a latitude and longitude, or else around the picture's GPS position, are tried first.

        That orders the search and never ends it. `effort` is `quick` or `thorough`, as for any Finder.
        """
        picture = open_picture(source, self.budget)
        answer = super().find(picture, [*prefer, *self._items_around(near, picture)], **effort)
        if isinstance(answer, Unrecognised):
            return answer
        return replace(answer, matches=tuple(self.guided(match, picture) for match in answer.matches))

    def guided(self, match: Match, picture: Picture) -> GuidedMatch:
        entry, homography = self.guide.entry(match.item), np.array(match.homography)
        width_m = entry.width_m
        return GuidedMatch(
            **{name: getattr(match, name) for name in Match.__dataclass_fields__},
            title=entry.title,
            description=entry.description,
            url=entry.url,
            position=entry.position,
            width_m=width_m,
            labels=_labels_in_query(entry, match.reference, homography),
            viewpoint=viewpoint(homography, match.reference_size, width_m, Lens.of(picture)) if width_m else None,
            nearby=self.guide.nearby(match.item, entry.position),
        )

    def _items_around(self, near: tuple[float, float] | None, picture: Picture) -> list[str]:
        if not len(self.guide) or not (place := near or picture.gps):
            return []
        return [each.item for each in self.guide.nearest(Position(*place), PREFERRED_ITEMS, PREFERRED_WITHIN_M)]


def _labels_in_query(entry: Entry, reference: str, homography: Array) -> tuple[Label, ...]:
    labels = [label for label in entry.labels if label.picture == reference]
    points = np.array([(label.x, label.y) for label in labels]).reshape(-1, 2)
    return tuple(
        replace(label, x=x, y=y)
        for label, (x, y), visible in zip(
            labels, project(homography, points).tolist(), in_front(homography, points), strict=True
        )
        if visible
    )
