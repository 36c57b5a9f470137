"""The author's side of the API: it changes the pack on disk, and the next request sees the new one."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edge_retrieval.errors import InputError, PackError
from edge_retrieval.guide import entries
from edge_retrieval.guide.building import add, remove
from edge_retrieval.guide.editing import change_entry
from edge_retrieval.guide.files import GUIDE_FILE, guide_csv, labels_csv
from edge_retrieval.guide.finder import GuideFinder
from edge_retrieval.images import open_picture
from edge_retrieval.photos.sources import plain_name
from edge_retrieval.server import qr
from edge_retrieval.server.access import Role
from edge_retrieval.server.catalogue import item_json
from edge_retrieval.server.handler import Handler

# More are found by typing a part of their name or title.
LISTED_ITEMS = 200
MAX_NAME_BYTES = 200


class AuthorHandler(Handler):
    needs = Role.AUTHOR

    @property
    def finder(self) -> GuideFinder:
        return self.services.engines.finder

    @property
    def pack(self) -> Path:
        return self.finder.pack.reader.path


class Items(AuthorHandler):
    async def get(self) -> None:
        wanted = self.get_query_argument("q", "").casefold()
        self.send_json(await self.submit(lambda: self._listing(wanted)))

    def _listing(self, wanted: str) -> dict[str, Any]:
        finder = self.finder
        titles = {item: entry.title for item, entry in finder.guide.entries().items()}
        first_views = {each.item: each.name for each in reversed(finder.pack.references)}
        items = [item for item in finder.pack.items if wanted in f"{item}\n{titles.get(item, '')}".casefold()]
        listed = [{"item": i, "title": titles.get(i, ""), "reference": first_views[i]} for i in items[:LISTED_ITEMS]]
        return {"count": len(items), "items": listed}


class EditedItem(AuthorHandler):
    async def patch(self, item: str) -> None:
        item_json(self.finder, item)
        fields = _entry_fields(self.body)
        await self.submit(lambda: change_entry(self.pack, item, fields))
        self.send_json(item_json(self.finder, item))

    async def delete(self, item: str) -> None:
        item_json(self.finder, item)
        await self.submit(lambda: remove(self.pack, [item], memory_mb=self.finder.budget.mb))
        self.send_json({"removed": item})


class NewPicture(AuthorHandler):
    """The body becomes a further view of the item, or the first of a new one."""

    takes_pictures = True

    async def post(self, item: str, file_name: str) -> None:
        body, item, file_name = self.body, _checked_name(item), _checked_name(file_name)
        advice = await self.submit(lambda: self._add(item, file_name, body))
        self.send_json(item_json(self.finder, item) | {"advice": advice})

    def _add(self, item: str, file_name: str, body: bytes) -> list[str]:
        budget = self.finder.budget
        open_picture(body, budget, name=file_name)
        with _folder_in_memory(self.pack, Path(item, file_name), body) as folder:
            report = add(self.pack, folder, thumbnails=True, memory_mb=budget.mb)
        if report.unreadable:
            raise InputError(report.unreadable[0].replace(f"{folder}/{item}/", ""))
        return [
            *(f"{item} already has this picture" for _ in report.skipped),
            *(f"{file_name} will be hard to recognise: {why}" for _, why in report.weak),
            *(f"{first} and {second} look almost the same" for first, second in report.near_duplicates),
        ]


class Export(AuthorHandler):
    async def get(self, name: str) -> None:
        def content() -> bytes:
            finder = self.finder
            written = finder.guide.entries()
            return guide_csv(finder.pack.items, written) if name == GUIDE_FILE else labels_csv(written)

        table = await self.submit(content)
        self.set_header("Content-Type", "text/csv; charset=utf-8")
        self.set_header("Content-Disposition", f"attachment; filename={name}")
        self.finish(table)


class Invitation(AuthorHandler):
    """The visitors' link as a QR code, to print."""

    def get(self) -> None:
        self.set_header("Content-Type", "image/svg+xml")
        self.finish(qr.as_svg(self.services.address))


def _entry_fields(body: bytes) -> dict[str, Any]:
    """The fields of an Entry, from a JSON object with any of the guide's columns and `labels`."""
    try:
        given = dict(json.loads(body).items())
        labels = [
            entries.checked_label(label["reference"], label["x"], label["y"], label["text"])
            for label in given.get("labels", ())
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise InputError("the body must be a JSON object, and each label needs reference, x, y and text") from None
    texts = {"title", "description", "url"}
    if unknown := sorted(given.keys() - texts - {"latitude", "longitude", "width_m", "labels"}):
        raise InputError(f"an item has no field {unknown[0]!r}")
    fields: dict[str, Any] = {name: entries.checked_text(given[name], name) for name in texts & given.keys()}
    if given.keys() & {"latitude", "longitude"}:
        position = entries.checked_position(given.get("latitude"), given.get("longitude"))
        fields |= {"stated_position": position, "gps_position": None}
    if "width_m" in given:
        fields["width_m"] = entries.checked_width(given["width_m"])
    if "labels" in given:
        fields["labels"] = entries.checked_labels(labels)
    return fields


def _checked_name(name: str) -> str:
    if name.startswith(".") or "/" in name or not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(f"{name!r} cannot be a name: it must be short, without a slash, and not start with a dot")
    return plain_name(name)


@contextlib.contextmanager
def _folder_in_memory(pack: Path, name: Path, content: bytes) -> Iterator[str]:
    """A folder with one picture. It is a link to memory, so the picture and its metadata never reach the disk."""
    try:
        # Beside the pack, the one place that an author's server must be able to write to.
        folder = tempfile.TemporaryDirectory(prefix=".adding-", dir=pack.resolve().parent)
    except OSError as error:
        raise PackError(f"{pack}: cannot be written: {error.strerror}") from None
    with folder, open(os.memfd_create("picture"), "wb") as memory:
        memory.write(content)
        memory.flush()
        link = Path(folder.name, name)
        link.parent.mkdir()
        link.symlink_to(f"/proc/{os.getpid()}/fd/{memory.fileno()}")
        yield folder.name
