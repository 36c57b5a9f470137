"""The learned codes of a pack: writing them, and finding the references that a picture looks like."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_retrieval.errors import InputError, PackError
from edge_retrieval.native import Array
from edge_retrieval.photos.learned import LEARNED
from edge_retrieval.photos.learned.codebook import BITS, Codebook, agreement, packed
from edge_retrieval.photos.learned.hamming_kernels import scan_codes
from edge_retrieval.photos.learned.network import DEFAULT_MODEL, LEAST_OUTPUTS, MOST_OUTPUTS, Network
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.memory import Budget
from edge_retrieval.storage.writer import PackWriter

ModelPath = str | os.PathLike[str]

CODE_BYTES = BITS // 8
# The codebook is learned from at most this many references. More adds little to it but time.
SAMPLE = 2000
# This many of the nearest codes are ranked again against the query's unrounded values.
RERANKED = 128


@dataclass(frozen=True)
class Coder:
    """What gives a pack's references their codes. A new pack learns its codebook when it has seen them all."""

    network: Network
    codebook: Codebook | None = None

    @classmethod
    def of(cls, reader: PackReader, model: ModelPath | None) -> "Coder | None":
        """The one that made a pack's codes, if it has any."""
        if model is None and LEARNED not in reader.meta:
            return None
        return cls(_network(reader, model), _codebook(reader))

    @classmethod
    def for_new_pack(cls, like: PhotoPack | None, learned: bool, model: ModelPath | None) -> "Coder | None":
        if like is not None and LEARNED in like.reader.meta:
            return cls.of(like.reader, model)
        if model is not None:
            return cls(Network(model))
        return cls(Network()) if learned else None

    def codebook_bytes(self, budget: Budget) -> int:
        """What it will take in the pack. This runs the network, so an unusable one is refused before any work."""
        return 2 * (BITS + 1) * len(self.network.embed(np.zeros((8, 8, 3), np.uint8), budget))


def _network(reader: PackReader, model: ModelPath | None) -> Network:
    """That which made the pack's codes, byte for byte: `model`, or else the built-in one or a file beside the pack."""
    if LEARNED not in reader.meta:
        raise InputError(f"{reader.path}: was built without --learned, so it has no use for a model")
    name, sha256 = _recorded_model(reader)
    at_hand = filter(os.path.isfile, (DEFAULT_MODEL, reader.path.parent / name))
    for network in map(Network, at_hand if model is None else [model]):
        if network.sha256 == sha256:
            return network
    advice = "give that file as --model, or put it beside the pack" if model is None else f"{model} is another model"
    raise InputError(f"{reader.path}: its codes were made by {name} (SHA-256 {sha256[:12]}); {advice}")


def _recorded_model(reader: PackReader) -> tuple[str, str]:
    match reader.meta[LEARNED]:
        case {"model": str(name), "sha256": str(sha256)}:
            return Path(name).name, sha256
    raise reader.damaged("it does not say which model made its codes")


def _codebook(reader: PackReader) -> Codebook:
    mean = reader.array("learned.mean", np.float16, None).read()
    projection = reader.array("learned.projection", np.float16, len(mean), None).read()
    sensible = LEAST_OUTPUTS <= len(mean) <= MOST_OUTPUTS and projection.shape[1] in range(64, BITS + 1, 64)
    if not (sensible and np.isfinite(mean).all() and np.isfinite(projection).all()):
        raise reader.damaged("its codebook makes no sense")
    return Codebook(mean, projection)


def _stored_codes(pack: PhotoPack, codebook: Codebook) -> Array:
    return pack.reader.array("learned.codes", np.uint64, len(pack), codebook.words).read()


def write_codes(
    writer: PackWriter,
    coder: Coder | None,
    previous: PhotoPack | None,
    old_numbers: Sequence[int | None],
    embedding: Callable[[int], Array],
) -> None:
    """Each reference keeps the code of its number in the previous pack or, if that is None, gets one for its embedding.

    Removing references needs no coder, and so no network.
    """
    new = [row for row, number in enumerate(old_numbers) if number is None]
    if previous is not None and LEARNED in previous.reader.meta:
        codebook = _codebook(previous.reader)
        kept = _stored_codes(previous, codebook)[[number for number in old_numbers if number is not None]]
    elif coder:
        codebook = coder.codebook or Codebook.learn(
            np.array([embedding(row) for row in new[:: len(new) // SAMPLE + 1]])
        )
        kept = np.empty((0, codebook.words), np.uint64)
        writer.meta[LEARNED] = {"model": coder.network.path.name, "sha256": coder.network.sha256}
    else:
        return
    codes = np.empty((len(old_numbers), codebook.words), np.uint64)
    codes[[number is not None for number in old_numbers]] = kept
    for rows in (new[at : at + SAMPLE] for at in range(0, len(new), SAMPLE)):
        embeddings = np.array([embedding(row) for row in rows])
        if embeddings.shape[1:] != codebook.mean.shape:
            raise PackError(f"{writer.path}: the pack is damaged: its codebook does not fit its model")
        codes[rows] = codebook.encode(embeddings)
    writer.add("learned.mean", codebook.mean)
    writer.add("learned.projection", codebook.projection)
    writer.add("learned.codes", codes)


def nearest_codes(codes: Array, code: Array, count: int) -> Array:
    """The rows of the `count` codes nearest in Hamming distance, nearest first."""
    if codes.shape[1:] != code.shape:
        raise ValueError("the codes differ in length")
    rows = np.empty(min(count, len(codes)), np.int32)
    if rows.size:
        scan_codes(codes, code, rows)
    return rows


def most_alike(codes: Array, values: Array) -> dict[int, float]:
    """Rows of `codes` and their likeness to a query's values, from -1 to 1, likest first."""
    rows = nearest_codes(codes, packed(values), RERANKED)
    likeness = agreement(values, codes[rows])
    order = np.argsort(-likeness, kind="stable")
    return dict(zip(rows[order].tolist(), likeness[order].tolist(), strict=True))


class CodeIndex:
    """A pack's codes, with the network that made them and no other."""

    def __init__(self, pack: PhotoPack, model: ModelPath | None) -> None:
        self._reader, self.network = pack.reader, _network(pack.reader, model)
        self._codebook = _codebook(pack.reader)
        self._codes = _stored_codes(pack, self._codebook)

    def like(self, rgb: Array, budget: Budget) -> dict[int, float]:
        """The references that a picture looks most like, with their likeness."""
        embedding = self.network.embed(rgb, budget)
        if embedding.shape != self._codebook.mean.shape:
            raise self._reader.damaged("its codebook does not fit its model")
        return most_alike(self._codes, self._codebook.values(embedding))
