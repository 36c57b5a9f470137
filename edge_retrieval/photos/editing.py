"""Change a pack without the pictures that it was built from."""

import difflib
import os
from collections.abc import Iterable

from edge_retrieval.errors import InputError
from edge_retrieval.photos.appearances.films import with_key_frames
from edge_retrieval.photos.building import BuildReport, describer_of, revise
from edge_retrieval.photos.learned.codes import Coder
from edge_retrieval.photos.pack import KIND, PhotoPack
from edge_retrieval.photos.sources import list_pictures, plain_name
from edge_retrieval.photos.writing import Hook
from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.memory import Budget
from edge_retrieval.storage.writer import PackWriter


def add(
    pack: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    memory_mb: float | None = None,
    hook: Hook | None = None,
    progress: bool = False,
) -> BuildReport:
    """Add the pictures of a folder, with the pack's own settings. Those of a known item become further views of it."""
    _require_pack(pack)
    files, faults = list_pictures(folder)
    with PackWriter(pack, KIND) as writer, PackReader(pack, KIND) as reader:
        old = PhotoPack(reader)
        describer, budget = describer_of(old, Coder.of(reader, model)), Budget(memory_mb)
        if describer.coder:
            describer.coder.network.load(budget)
        with with_key_frames(files, faults, writer.path, (each.name for each in old), budget, progress) as files:
            return revise(writer, describer, old, range(len(old)), files, faults, budget, hook, progress)


def remove(
    pack: str | os.PathLike[str], items: Iterable[str], *, memory_mb: float | None = None, hook: Hook | None = None
) -> BuildReport:
    """Remove items with all their views. If one is not in the pack, nothing changes."""
    _require_pack(pack)
    unwanted = set(map(plain_name, [items] if isinstance(items, str) else items))
    with PackWriter(pack, KIND) as writer, PackReader(pack, KIND) as reader:
        old = PhotoPack(reader)
        if unknown := sorted(unwanted.difference(old.items)):
            guess = "".join(f"; did you mean {name}?" for name in difflib.get_close_matches(unknown[0], old.items, 1))
            raise InputError(f"{pack}: has no item {', '.join(unknown)}{guess}")
        kept = [number for number, reference in enumerate(old) if reference.item not in unwanted]
        return revise(writer, describer_of(old), old, kept, (), (), Budget(memory_mb), hook, progress=False)


def _require_pack(pack: str | os.PathLike[str]) -> None:
    """So that a wrong path is reported as a reader would, before a writer waits on it."""
    PackReader(pack, KIND).close()
