"""The inverted file: from a query's features to the postings that resemble them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_retrieval.native import Array
from edge_retrieval.photos import index_kernels
from edge_retrieval.photos.features import Features
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.storage.memory import MB, Budget

# These tables are by the 64-bit words of code that a posting keeps.
# Distances run to about 384, and two strangers lie about 128 apart. Nothing beyond this is a hit.
CUTOFF = {1: 60, 2: 68}
# A hit is weighed against the distance at which this many items have turned up. More keeps fainter hits.
# Chance brings more of them in a larger pack, so it grows with the root of the references, between these two figures.
RIVALS, RIVALS_PER_ROOT = {1: (8, 56), 2: (6, 6)}, 0.25
# Room for neighbours for each feature.
NEIGHBOURS = {1: 112, 2: 48}
# A hit this much nearer than chance weighs 1: about what a true one does.
WEIGHT_UNIT = 16.0
# Postings that do not fit the budget beside this much working memory are read a piece at a time instead of mapped.
WORKING_BYTES, PIECE_BYTES = 36 * MB, MB // 2


@dataclass(frozen=True)
class Hits:
    """Pairs of a query feature and a posting, in order of feature."""

    points: Array  # (features, 5), as in Features
    rarity: Array  # (features,) float32: the inverse document frequency of each one's word, about 1 for most
    features: Array  # (hits,) int32
    places: Array  # (hits,) uint64: the last word of the posting
    weights: Array  # (hits,) float32

    def __add__(self, more: "Hits") -> "Hits":
        shifted = vars(more) | {"features": more.features + len(self.points)}
        return Hits(**{name: np.concatenate([array, shifted[name]]) for name, array in vars(self).items()})


class InvertedFile:
    def __init__(self, pack: PhotoPack, budget: Budget) -> None:
        self._pack, self._budget = pack, budget
        least, most = RIVALS[pack.settings.code_words]
        self._rivals = min(max(round(RIVALS_PER_ROOT * len(pack) ** 0.5), least), most)
        self._lengths = np.diff(pack.word_starts)
        total = len(pack.postings) + len(self._lengths)
        self._rarity = (np.log(total / (self._lengths + 1)) / np.log(len(self._lengths))).astype(np.float32)
        self._mapped = pack.postings.mapped() if budget.fits(pack.postings.nbytes + WORKING_BYTES) else None
        self._unverified = np.ones(len(self._lengths), bool)

    def search(self, features: Features, probes: int, crowd: int = 1) -> Hits:
        """Look each feature up in the lists of its `probes` nearest words. `crowd` times as many may be right."""
        pack, code_words = self._pack, self._pack.settings.code_words
        words = pack.vocabulary.words(features.codes, features.sure, probes)
        room = crowd * NEIGHBOURS[code_words]
        distances, places = (np.empty((len(features), room), dtype) for dtype in (np.uint8, np.uint64))
        states = np.full((len(features), 3), CUTOFF[code_words], np.int32)
        states[:, index_kernels.COUNT] = 0
        neighbours = pack.item_of, crowd * self._rivals, distances, places, states
        # In order of word, each list is read once, and from front to back of the file.
        asked = np.sort(words.ravel().astype(np.int64) << 32 | np.arange(words.size) // words.shape[1])
        self._scan(asked >> 32, asked & 0xFFFFFFFF, (features.codes, features.sure, *neighbours))
        hits = [np.empty(distances.size, dtype) for dtype in (np.int32, np.uint64, np.float32)]
        count = index_kernels.weigh(*neighbours, WEIGHT_UNIT, *hits)
        if count < 0:
            raise pack.reader.damaged("a posting names no reference")
        return Hits(features.points, self._rarity[words[:, 0]], *(array[:count] for array in hits))

    def _scan(self, words: Array, askers: Array, rest: tuple[Any, ...]) -> None:
        stored, starts = self._pack.postings, self._pack.word_starts
        if len(fresh := words[self._unverified[words]]):
            stored.verify(starts[fresh], starts[fresh + 1])
            self._unverified[fresh] = False
        # A large picture may have taken the room that the mapped pages were to have.
        if self._mapped is not None and self._budget.fits(stored.nbytes + 4 * PIECE_BYTES):
            index_kernels.scan(self._mapped, starts[words], starts[words + 1], askers, *rest)
            return
        # Where each list would end if the distinct ones were laid end to end.
        lengths, is_first = self._lengths[words], np.diff(words, prepend=-1) != 0
        ends = np.cumsum(lengths * is_first)
        piece = (ends - lengths) * stored.row_bytes // PIECE_BYTES
        cuts = [*np.flatnonzero(np.diff(piece, prepend=-1)).tolist(), len(words)]
        for part in map(slice, cuts, cuts[1:]):
            stops = ends[part] - (ends[part.start] - lengths[part.start])
            postings = self._read(words[part][is_first[part]], int(stops[-1]))
            index_kernels.scan(postings, stops - lengths[part], stops, askers[part], *rest)

    def _read(self, words: Array, rows: int) -> Array:
        """The lists of words that have been verified, end to end."""
        stored = self._pack.postings
        postings = np.empty((rows, stored.shape[1]), np.uint64)
        offsets = stored.offset + self._pack.word_starts[words] * stored.row_bytes
        sizes = self._lengths[words] * stored.row_bytes
        self._pack.reader.read_into(postings.reshape(-1).view(np.uint8).data, offsets.tolist(), sizes.tolist())
        return postings
