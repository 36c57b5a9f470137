"""Lay what guide files say over the entries that a pack has."""

import dataclasses
from collections.abc import Mapping

from edge_retrieval.guide.entries import Entry, Label, checked_labels
from edge_retrieval.guide.files import GuideFiles


def merged(entries: Mapping[str, Entry], files: GuideFiles, blanks_erase: bool) -> dict[str, Entry]:
    """A row changes its item, and a picture's labels replace those that it had. All else stays."""
    result = dict(entries)
    for item, fields in (files.fields or {}).items():
        changes = {name: value for name, value in fields.items() if value or blanks_erase}
        entry = result.get(item, Entry())
        # An export shows a position from GPS. Read back, it must still be one that `--forget-gps` drops.
        if entry.gps_position and changes.get("stated_position") == entry.gps_position:
            changes["stated_position"] = None
        result[item] = dataclasses.replace(entry, **changes)
    for view, labels in (files.labels or {}).items():
        result[view.item] = _relabelled(result.get(view.item, Entry()), view.name, labels)
    return result


def cleared(entries: Mapping[str, Entry], files: GuideFiles) -> dict[str, Entry]:
    """The entries without all that the files that are there could say."""
    return {
        item: dataclasses.replace(
            entry if files.fields is None else Entry(gps_position=entry.gps_position),
            labels=entry.labels if files.labels is None else (),
        )
        for item, entry in entries.items()
    }


def _relabelled(entry: Entry, picture: str, labels: list[Label]) -> Entry:
    others = [label for label in entry.labels if label.picture != picture]
    own = [dataclasses.replace(label, picture=picture) for label in labels]
    return dataclasses.replace(entry, labels=checked_labels(others + own))
