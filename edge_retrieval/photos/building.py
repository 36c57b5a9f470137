"""Turn a folder of reference pictures into a pack."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_retrieval.errors import InputError
from edge_retrieval.photos import advice
from edge_retrieval.photos.appearances.films import KeyFrameFile, with_key_frames
from edge_retrieval.photos.describing import Describer
from edge_retrieval.photos.features import default_projection
from edge_retrieval.photos.learned.codes import CODE_BYTES, Coder
from edge_retrieval.photos.pack import KIND, PhotoPack, Reference
from edge_retrieval.photos.settings import Settings
from edge_retrieval.photos.sources import ReferenceFile, list_pictures, unused_name
from edge_retrieval.photos.vocabulary import Vocabulary
from edge_retrieval.photos.workers import describe_all
from edge_retrieval.photos.writing import Assembler, Hook
from edge_retrieval.progress import Progress
from edge_retrieval.storage.memory import Budget
from edge_retrieval.storage.writer import PackWriter

# What writing takes beside the pictures: one share of the postings several times over, and each reference's entry.
WRITING_BYTES, BYTES_PER_ENTRY = 28 << 20, 1200


@dataclass(frozen=True)
class BuildReport:
    """What `build`, `add` or `remove` did. `items`, `references` and `size` are those of the whole pack."""

    pack: Path
    items: int
    references: int
    size: int
    added: int
    removed: int
    unreadable: tuple[str, ...]  # a line for each file that could not be used
    skipped: tuple[str, ...]  # pictures that their item already had
    weak: tuple[tuple[str, str], ...]  # a picture, and why it will be hard to recognise
    near_duplicates: tuple[tuple[str, str], ...]  # pictures of two different items
    outgrown: bool  # its settings were chosen for far fewer pictures, so queries are slow


def build(
    folder: str | os.PathLike[str],
    pack: str | os.PathLike[str],
    *,
    size_mb: float | None = None,
    like: str | os.PathLike[str] | None = None,
    reserved_bytes: int = 0,
    learned: bool = False,
    model: str | os.PathLike[str] | None = None,
    memory_mb: float | None = None,
    hook: Hook | None = None,
    progress: bool = False,
) -> BuildReport:
    """Make or replace a pack. `like` names a pack whose settings and vocabulary to use.

    Otherwise `size_mb` caps the file, of which `reserved_bytes` are left for what the hook will write.
    `learned` adds a code to each reference, from the built-in network or from the ONNX file `model`.
    """
    files, faults = list_pictures(folder)
    budget, template = Budget(memory_mb), None if like is None else PhotoPack(like)
    coder = Coder.for_new_pack(template, learned, model)
    code_bytes = coder.codebook_bytes(budget) if coder else 0
    with PackWriter(pack, KIND) as writer, with_key_frames(files, faults, writer.path, (), budget, progress) as files:
        if template is not None:
            describer = describer_of(template, coder)
        else:
            name_bytes = sum(len(f"{file.item}\0{file.name}".encode()) for file in files)
            code_bytes += CODE_BYTES * len(files) if coder else 0
            settings = Settings.choose(max(1, len(files)), name_bytes + code_bytes + reserved_bytes, size_mb)
            describer = Describer(settings, default_projection(), Vocabulary.default(settings.depth), coder)
        return revise(writer, describer, None, (), files, faults, budget, hook, progress)


def describer_of(pack: PhotoPack, coder: Coder | None = None) -> Describer:
    return Describer(pack.settings, pack.projection, pack.vocabulary, coder)


def revise(
    writer: PackWriter,
    describer: Describer,
    previous: PhotoPack | None,
    kept: Sequence[int],
    files: Sequence[ReferenceFile],
    faults: Sequence[str],
    budget: Budget,
    hook: Hook | None,
    progress: bool,
) -> BuildReport:
    """Commit a pack of the `kept` references of the previous one, and of the files."""
    budget.require(WRITING_BYTES + BYTES_PER_ENTRY * (len(kept) + len(files)), f"{writer.path}: writing it")
    unreadable, skipped, weak, added = list(faults), [], [], set()
    names: set[str] = set()
    contents: set[tuple[str, int]] = set()
    with Assembler(writer, describer, previous, len(kept) + len(files)) as assembler:
        if previous is not None:
            assembler.keep(kept)
            digests = previous.digests.read().tolist()
            names = {previous.references[n].name for n in kept}
            contents = {(previous.references[n].item, digests[n]) for n in kept}
        with Progress("Reading pictures", len(files), progress and bool(files)) as bar:
            for file, described in zip(files, describe_all(describer, [f.path for f in files], budget), strict=True):
                bar.advance()
                if isinstance(described, InputError):
                    unreadable.append(str(described))
                elif (file.item, described.digest) in contents:
                    skipped.append(file.video if isinstance(file, KeyFrameFile) else file.name)
                else:
                    name = unused_name(file.name, names)
                    names.add(name)
                    added.add(name)
                    contents.add((file.item, described.digest))
                    size = file.size if isinstance(file, KeyFrameFile) else (described.width, described.height)
                    assembler.add(Reference(file.item, name, *size), file.path, described)
                    weak += (
                        [(name, described.weakness)]
                        if described.weakness and not isinstance(file, KeyFrameFile)
                        else []
                    )
        if previous is None and not added:
            more = f" (and {len(unreadable) - 1} more)" if len(unreadable) > 1 else ""
            raise InputError(f"no picture could be used: {unreadable[0]}{more}")
        references, fingerprints = assembler.commit(hook, budget)
    pairs = [(references[a], references[b]) for a, b in advice.near_duplicates(fingerprints)] if added else []
    return BuildReport(
        pack=writer.path,
        items=len({reference.item for reference in references}),
        references=len(references),
        size=writer.size,
        added=len(added),
        removed=len(previous or ()) - len(kept),
        unreadable=tuple(unreadable),
        skipped=tuple(dict.fromkeys(skipped)),
        weak=tuple(weak),
        near_duplicates=tuple((a.name, b.name) for a, b in pairs if a.item != b.item and added & {a.name, b.name}),
        outgrown=describer.settings.is_outgrown_by(len(references)),
    )
