"""Read guide.csv and labels.csv, and write them out again."""

import contextlib
import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_retrieval.errors import InputError
from edge_retrieval.guide.entries import (
    MAX_LABELS,
    Entry,
    Label,
    checked_label,
    checked_position,
    checked_text,
    checked_width,
    plain_decimal,
    require_inside,
)
from edge_retrieval.guide.names import Names, View
from edge_retrieval.tables import Row, read_table

GUIDE_FILE, LABELS_FILE = "guide.csv", "labels.csv"
GUIDE_COLUMNS = {
    "item": (),
    "title": (),
    "description": (),
    "latitude": ("lat",),
    "longitude": ("lon", "lng", "long"),
    "url": ("link", "website"),
    "width_m": ("width in metres", "width in meters", "width metres", "width meters"),
}
LABEL_COLUMNS = {"item": (), "picture": ("image", "photo"), "x": (), "y": (), "text": ("label", "caption")}
# A spreadsheet would run a cell that starts like this. An apostrophe in front keeps it text, and we read past it.
FORMULA = re.compile(r"'*[=+\-@]")


@dataclass(frozen=True)
class GuideFiles:
    """What the files say, checked. A file that is not there is None."""

    # For each item, the fields of its Entry that the file has columns for.
    fields: dict[str, dict[str, Any]] | None = None
    labels: dict[View, list[Label]] | None = None


def find_files(folder: str | os.PathLike[str]) -> tuple[Path | None, Path | None]:
    """The folder's guide.csv and labels.csv, in any letter case."""
    names = sorted(os.listdir(folder))

    def find(wanted: str) -> Path | None:
        found = [name for name in names if name.lower() == wanted]
        if len(found) > 1:
            raise InputError(f"{folder}: has both {' and '.join(found)}; keep one")
        return Path(folder, found[0]) if found else None

    return find(GUIDE_FILE), find(LABELS_FILE)


def read_files(guide: Path | None, labels: Path | None, views: Iterable[View]) -> GuideFiles:
    """Raises an InputError with the file and line of the first row that is wrong."""
    if not guide and not labels:
        return GuideFiles()
    names = Names(views)
    return GuideFiles(_read_guide(guide, names) if guide else None, _read_labels(labels, names) if labels else None)


def guide_csv(items: Iterable[str], entries: Mapping[str, Entry]) -> bytes:
    """A row for every item, so that it also serves as a form to fill in."""
    rows = (
        (item, entry.title, entry.description, *(entry.position or (None, None)), entry.url, entry.width_m)
        for item in items
        for entry in [entries.get(item, Entry())]
    )
    return _as_csv(list(GUIDE_COLUMNS), rows)


def labels_csv(entries: Mapping[str, Entry]) -> bytes:
    rows = (
        (item, label.picture, round(label.x, 2), round(label.y, 2), label.text)
        for item, entry in entries.items()
        for label in entry.labels
    )
    return _as_csv(list(LABEL_COLUMNS), rows)


def _read_guide(path: Path, names: Names) -> dict[str, dict[str, Any]]:
    fields: dict[str, dict[str, Any]] = {}
    lines: dict[str, int] = {}
    for row in read_table(path, GUIDE_COLUMNS, required=["item"]):
        width_m = row.number("width_m")
        with _blaming(row):
            item = names.item(_text(row, "item"))
            if lines.setdefault(item, row.line) != row.line:
                raise InputError(f"{item} already has a row, on line {lines[item]}")
            own: dict[str, Any] = {
                column: checked_text(_text(row, column), column)
                for column in ("title", "description", "url")
                if column in row.cells
            }
            if "latitude" in row.cells or "longitude" in row.cells:
                own["stated_position"] = checked_position(_text(row, "latitude"), _text(row, "longitude"))
            if "width_m" in row.cells:
                own["width_m"] = checked_width(width_m)
        fields[item] = own
    return fields


def _read_labels(path: Path, names: Names) -> dict[View, list[Label]]:
    labels: dict[View, list[Label]] = {}
    sizes: dict[View, tuple[int, int] | None] = {}
    lines: dict[tuple[View, Label], int] = {}
    counts: Counter[str] = Counter()
    for row in read_table(path, LABEL_COLUMNS, required=["item", "x", "y", "text"]):
        x, y = row.number("x"), row.number("y")
        with _blaming(row):
            view = names.view(names.item(_text(row, "item")), _text(row, "picture"))
            label = checked_label(view.name, x, y, _text(row, "text"))
            if lines.setdefault((view, label), row.line) != row.line:
                raise InputError(f"repeats the label on line {lines[view, label]}")
            counts[view.item] += 1
            if counts[view.item] > MAX_LABELS:
                raise InputError(f"{view.item} has more than {MAX_LABELS:,} labels")
            if view not in sizes:
                sizes[view] = view.measure()
            if size := sizes[view]:
                require_inside(label, *size)
                _refuse_grouped_digits(row, *size)
                labels.setdefault(view, []).append(label)
    return labels


def _refuse_grouped_digits(row: Row, width: int, height: int) -> None:
    for column, most in (("x", width), ("y", height)):
        if (parts := re.fullmatch(r"([1-9]\d?)[.,](\d{3})", row.text(column))) and int(parts[1] + parts[2]) <= most:
            raise InputError(f"{column} is {parts[0]!r}, which could be {parts[1] + parts[2]}; write it without a mark")


def _text(row: Row, column: str) -> str:
    text = row.text(column)
    return text.removeprefix("'") if FORMULA.match(text) else text


@contextlib.contextmanager
def _blaming(row: Row) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise row.error(str(error)) from None


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    return "" if value is None else plain_decimal(value)


def _as_csv(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(header)
    for row in rows:
        writer.writerow(map(_cell, row))
    # The byte-order mark is what makes Excel read it as UTF-8.
    return text.getvalue().encode("utf-8-sig")
