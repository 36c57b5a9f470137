"""Change the guide of a pack, without its pictures. On any fault the old pack stays."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_retrieval.errors import InputError
from edge_retrieval.guide.building import views_of_references
from edge_retrieval.guide.entries import Entry, require_inside
from edge_retrieval.guide.files import read_files
from edge_retrieval.guide.merging import cleared, merged
from edge_retrieval.guide.stored import Guide, write_entries
from edge_retrieval.photos.pack import KIND, PhotoPack
from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.writer import PackWriter

Entries = dict[str, Entry]


@dataclass(frozen=True)
class GuideChange:
    changed: int  # items whose entry is not what it was
    unmentioned: int  # items that keep text or labels which `replace` would have dropped


def update_guide(
    pack: str | os.PathLike[str],
    guide: str | os.PathLike[str] | None = None,
    labels: str | os.PathLike[str] | None = None,
    *,
    replace: bool = False,
    forget_gps: bool = False,
) -> GuideChange:
    """Take in a guide.csv, a labels.csv or both. What they do not mention stays, unless `replace` is given."""
    report = GuideChange(0, 0)

    def change(photos: PhotoPack, old: Entries) -> Entries:
        nonlocal report
        guide_path, labels_path = (Path(path) if path else None for path in (guide, labels))
        files = read_files(guide_path, labels_path, views_of_references(photos.references))
        start = {item: dataclasses.replace(old[item], gps_position=None) for item in old} if forget_gps else old
        replaced = merged(cleared(start, files), files, blanks_erase=True)
        new = replaced if replace else merged(start, files, blanks_erase=True)
        report = GuideChange(_differences(old, new), _differences(new, replaced))
        return new

    _rewrite(pack, change)
    return report


def change_entry(pack: str | os.PathLike[str], item: str, fields: Mapping[str, Any]) -> None:
    """Set these fields of one item's Entry."""

    def change(photos: PhotoPack, old: Entries) -> Entries:
        views = {view.name: view for view in map(photos.reference, photos.views_of(item))}
        if not views:
            raise InputError(f"there is no item {item!r}")
        entry = dataclasses.replace(old.get(item, Entry()), **fields)
        for label in entry.labels:
            if label.picture not in views:
                raise InputError(f"{item} has no picture {label.picture!r}")
            require_inside(label, views[label.picture].width, views[label.picture].height)
        return old | {item: entry}

    _rewrite(pack, change)


def _rewrite(pack: str | os.PathLike[str], change: Callable[[PhotoPack, Entries], Entries]) -> None:
    # So that a wrong path is reported as a reader would, before a writer waits on it.
    PackReader(pack, KIND).close()
    with PackWriter(pack, KIND) as writer, PackReader(pack, KIND) as reader:
        write_entries(writer, change(PhotoPack(reader), Guide(reader).entries()))
        for array in reader.arrays.values():
            if array.name not in writer.arrays:
                writer.copy(array)
        writer.meta = reader.meta
        writer.commit()


def _differences(these: Entries, those: Entries) -> int:
    def content(entry: Entry) -> tuple[object, ...]:
        return dataclasses.replace(entry, labels=()), frozenset(entry.labels)

    return sum(content(these.get(item, Entry())) != content(those.get(item, Entry())) for item in these | those)
