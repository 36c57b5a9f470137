"""`build`, `add` and `remove`, with the guide. Its files are checked before any picture is worked on."""

import contextlib
import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_retrieval.errors import InputError
from edge_retrieval.guide import thumbnails as guide_thumbnails
from edge_retrieval.guide.entries import Entry, Label
from edge_retrieval.guide.files import GuideFiles, find_files, read_files
from edge_retrieval.guide.geography import Position, middle
from edge_retrieval.guide.merging import merged
from edge_retrieval.guide.names import View
from edge_retrieval.guide.stored import Guide, encoded, write_entries
from edge_retrieval.images import open_picture
from edge_retrieval.photos import building, editing
from edge_retrieval.photos.building import BuildReport
from edge_retrieval.photos.describing import Describer
from edge_retrieval.photos.features import default_projection
from edge_retrieval.photos.pack import KIND, PhotoPack, Reference
from edge_retrieval.photos.settings import Settings
from edge_retrieval.photos.sources import NOT_PICTURES, ReferenceFile, list_pictures
from edge_retrieval.photos.vocabulary import Vocabulary
from edge_retrieval.photos.writing import Assembler, Draft, Hook
from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.layout import BLOCK
from edge_retrieval.storage.memory import Budget
from edge_retrieval.storage.writer import PackWriter

# What an entry takes in a pack beside its text: two offsets and a position, and a position from GPS.
ENTRY_BYTES, GPS_BYTES = 32, 48
# The memory that a guide takes while it is read, for each item and each byte of text. Writing takes half the first.
HELD_PER_ITEM, HELD_PER_BYTE = 1000, 3
# An empty pack gets the settings of one of this size.
EXPECTED_PICTURES = 300


def build(
    folder: str | os.PathLike[str],
    pack: str | os.PathLike[str],
    *,
    gps: bool = False,
    thumbnails: bool = False,
    size_mb: float | None = None,
    memory_mb: float | None = None,
    hook: Hook | None = None,
    progress: bool = False,
    reserved_bytes: int = 0,
    **options: Any,
) -> BuildReport:
    """Make or replace a pack, with the folder's guide.csv and labels.csv if it has them.

    `gps` fills missing positions from the pictures' EXIF. `thumbnails` stores a good copy of each for the app's cards.
    `size_mb` caps the whole file. Further options are those of `edge_retrieval.photos.building.build`.
    """
    pictures, _ = list_pictures(folder)
    files = _read_within(Budget(memory_mb), find_files(folder), _views_of_files(pictures))
    step = GuideStep(files, gps, guide_thumbnails.MOST_BYTES * thumbnails, Budget(memory_mb), progress, hook)
    if size_mb:
        step = _within(size_mb, step, pictures, reserved_bytes) if thumbnails else step
        reserved_bytes += step.most_bytes(pictures)
    options |= {"size_mb": size_mb, "reserved_bytes": reserved_bytes, "memory_mb": memory_mb, "progress": progress}
    return building.build(folder, pack, hook=step, **options)


def create_empty(pack: str | os.PathLike[str]) -> None:
    """A pack without pictures, for `add` to fill. One that exists is left as it is."""
    settings = Settings.choose(EXPECTED_PICTURES, 0)
    describer = Describer(settings, default_projection(), Vocabulary.default(settings.depth))
    with PackWriter(pack, KIND) as writer, Assembler(writer, describer, None, 0) as assembler:
        if not os.path.exists(pack):
            assembler.commit(None)


def add(
    pack: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    gps: bool = False,
    thumbnails: bool = False,
    memory_mb: float | None = None,
    hook: Hook | None = None,
    progress: bool = False,
    **options: Any,
) -> BuildReport:
    """Add a folder's pictures, and what its guide files say of any item. An empty cell erases nothing.

    New pictures get thumbnails if the pack was built with them, or with `thumbnails`.
    """
    with PackReader(pack, KIND) as reader:
        paths = find_files(folder) if os.path.isdir(folder) else (None, None)
        text_only = any(paths) and all(
            name.startswith(".") or name.lower() in NOT_PICTURES for name in os.listdir(folder)
        )
        pictures = [] if text_only else list_pictures(folder)[0]
        known = views_of_references(PhotoPack(reader).references) if any(paths) else []
    files = _read_within(Budget(memory_mb), paths, known + _views_of_files(pictures))
    step = GuideStep(files, gps, guide_thumbnails.MOST_BYTES * thumbnails, Budget(memory_mb), progress, hook)
    if text_only:
        return editing.remove(pack, (), memory_mb=memory_mb, hook=step)
    return editing.add(pack, folder, memory_mb=memory_mb, hook=step, progress=progress, **options)


def remove(
    pack: str | os.PathLike[str], items: Iterable[str], *, memory_mb: float | None = None, hook: Hook | None = None
) -> BuildReport:
    """Remove items with all their views, text, positions and thumbnails. If one is not in the pack, nothing changes."""
    step = GuideStep(GuideFiles(), False, 0, Budget(memory_mb), False, hook)
    return editing.remove(pack, items, memory_mb=memory_mb, hook=step)


def views_of_references(references: Iterable[Reference]) -> list[View]:
    return [View(each.item, each.name, (each.width, each.height)) for each in references]


def _read_within(budget: Budget, paths: tuple[Path | None, Path | None], views: list[View]) -> GuideFiles:
    if present := [path for path in paths if path]:
        text_bytes = sum(path.stat().st_size for path in present)
        budget.require(HELD_PER_ITEM * len(views) + HELD_PER_BYTE * text_bytes, f"{present[0]}: reading the guide")
    return read_files(*paths, views)


def _views_of_files(pictures: Iterable[ReferenceFile]) -> list[View]:
    return [View(each.item, each.name, path=each.path) for each in pictures]


@dataclass(frozen=True)
class GuideStep:
    """The hook that writes the guide into a pack that the engine has drafted."""

    files: GuideFiles
    gps: bool
    thumbnail_bytes: int
    budget: Budget
    progress: bool
    then: Hook | None

    def __call__(self, draft: Draft) -> None:
        old = Guide(draft.previous) if draft.previous else None
        if old or self.files.fields:
            items_bytes = HELD_PER_ITEM * (len(old or ()) + len(self.files.fields or ())) // 2
            text_bytes = HELD_PER_BYTE * old.text_bytes if old else 0
            self.budget.require(items_bytes + text_bytes, f"{draft.writer.path}: writing its guide")
        files = dataclasses.replace(self.files, labels=self._labels_by_stored_name(draft))
        entries = merged(old.entries() if old else {}, files, blanks_erase=False)
        items = {reference.item for reference in draft.references}
        entries = {item: entry for item, entry in entries.items() if item in items}
        if self.gps:
            entries |= _with_gps(entries, draft)
        if entries or old:
            write_entries(draft.writer, entries)
        if most_bytes := guide_thumbnails.allowance_of(draft.previous) or self.thumbnail_bytes:
            shelf = None if old is None else old.thumbnails
            guide_thumbnails.write_thumbnails(draft, shelf, most_bytes, self.budget, self.progress)
        if self.then:
            self.then(draft)

    def most_bytes(self, pictures: Sequence[ReferenceFile]) -> int:
        """What the guide of a new pack will take at most."""
        entries = merged({}, self.files, blanks_erase=False)
        if self.gps:
            entries = dict.fromkeys((each.item for each in pictures), Entry()) | entries
        total = sum(
            len(item.encode()) + len(encoded(entry)) + ENTRY_BYTES + GPS_BYTES * self.gps
            for item, entry in entries.items()
        )
        if self.thumbnail_bytes:
            total += sum(len(each.name.encode()) + self.thumbnail_bytes + ENTRY_BYTES for each in pictures)
        return total and total + BLOCK

    def _labels_by_stored_name(self, draft: Draft) -> dict[View, list[Label]]:
        """A new file is stored under another name if its own is taken, and not at all if the pack has its picture."""
        new = {path: reference for reference, path in draft.new_files.items()}
        stored = {(reference.item, reference.name) for reference in draft.references}
        result = {}
        for view, labels in (self.files.labels or {}).items():
            if view.path and Path(view.path) in new:
                result[View(view.item, new[Path(view.path)].name)] = labels
            elif (view.item, view.name) in stored:
                result[view] = labels
            elif any(item == view.item for item, _ in stored):
                raise InputError(f"{view.name}: has labels, but is unreadable or a copy of another picture")
        return result


def _within(size_mb: float, step: GuideStep, pictures: Sequence[ReferenceFile], reserved_bytes: int) -> GuideStep:
    """The step with the largest thumbnails that leave the engine room; else the least, for it to name a size."""
    name_bytes = sum(len(f"{each.item}\0{each.name}".encode()) for each in pictures)
    for allowance in guide_thumbnails.allowances(len(pictures), size_mb):
        step = dataclasses.replace(step, thumbnail_bytes=allowance)
        with contextlib.suppress(InputError):
            Settings.choose(len(pictures), name_bytes + reserved_bytes + step.most_bytes(pictures), size_mb)
            break
    return step


def _with_gps(entries: dict[str, Entry], draft: Draft) -> dict[str, Entry]:
    """Entries for the items that have no position, and whose new pictures say where they were taken."""
    fixes: dict[str, list[Position]] = defaultdict(list)
    for reference, path in draft.new_files.items():
        if entries.get(reference.item, Entry()).position is None and (fix := _gps_of(path)):
            fixes[reference.item].append(fix)
    return {
        item: dataclasses.replace(entries.get(item, Entry()), gps_position=middle(places))
        for item, places in fixes.items()
    }


def _gps_of(path: Path) -> Position | None:
    try:
        fix = open_picture(path).gps
    except InputError:
        return None
    # Six decimals are a tenth of a metre.
    return Position(round(fix[0], 6), round(fix[1], 6)) if fix else None
