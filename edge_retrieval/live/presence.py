"""Which items are in view: turns the matches of each frame into arrivals and departures."""

from collections.abc import Sequence

from edge_retrieval.photos.answers import Match

# An item has left once it is missing for this long and from this many frames, so a blur or a passer-by is no event.
GRACE_SECONDS, GRACE_FRAMES = 0.7, 2


class Presence:
    def __init__(self) -> None:
        # For each item in view: when it was last seen, and how many frames have missed it since.
        self._last: dict[str, tuple[float, int]] = {}

    @property
    def items(self) -> list[str]:
        return list(self._last)

    def update(self, matches: Sequence[Match], seconds: float) -> tuple[list[Match], list[str]]:
        """The first match of each item that has appeared, and the names of those that have left."""
        self._last = {item: (seen, misses + 1) for item, (seen, misses) in self._last.items()}
        appeared = []
        for match in matches:
            if match.item not in self._last:
                appeared.append(match)
            self._last[match.item] = seconds, 0
        left = [
            item
            for item, (seen, misses) in self._last.items()
            if seconds - seen >= GRACE_SECONDS and misses >= GRACE_FRAMES
        ]
        for item in left:
            del self._last[item]
        return appeared, left
