"""What the pack says, for reading. These are a few small reads each, so they do not wait in the engines' queue."""

from http import HTTPStatus
from typing import Any

from edge_retrieval import __version__
from edge_retrieval.guide.finder import GuideFinder
from edge_retrieval.reports.guide import entry_json, label_json, neighbour_json
from edge_retrieval.server.handler import Handler
from edge_retrieval.server.refusal import Refusal


class Health(Handler):
    def get(self) -> None:
        self.send_json({"status": "ok", "version": __version__})


class Pack(Handler):
    def get(self) -> None:
        engines = self.services.engines
        fields: dict[str, Any] = {"name": None, "sky": engines.has_sky, "lan": self.services.access.lan}
        fields["upload_limit_bytes"] = self.services.uploads.limit_bytes
        if engines.pack:
            finder = engines.finder
            fields |= {
                "name": engines.pack.stem,
                "pictures": len(finder.pack),
                "has_positions": finder.guide.has_positions,
            }
        self.send_json(fields)


class Item(Handler):
    def get(self, item: str) -> None:
        self.send_json(item_json(self.services.engines.finder, item))


class ReferencePicture(Handler):
    """The guide's thumbnail, or else the engine's smaller one."""

    def get(self, item: str, reference: str) -> None:
        finder = self.services.engines.finder
        pack = finder.pack
        number = next((n for n in pack.views_of(item) if pack.reference(n).name == reference), None)
        if number is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "the pack has no such picture")
        self.send_cacheable("image/jpeg", finder.guide.thumbnail(reference) or pack.thumbnail_jpeg(number))


def item_json(finder: GuideFinder, item: str) -> dict[str, Any]:
    references = [finder.pack.reference(number) for number in finder.pack.views_of(item)]
    if not references:
        raise Refusal(HTTPStatus.NOT_FOUND, "this item is not in the guide")
    entry = finder.guide.entry(item)
    views = [
        {
            "reference": reference.name,
            "width": reference.width,
            "height": reference.height,
            "labels": [label_json(label) for label in entry.labels if label.picture == reference.name],
        }
        for reference in references
    ]
    nearby = [neighbour_json(each) for each in finder.guide.nearby(item, entry.position)]
    return {"item": item, **entry_json(entry), "views": views, "nearby": nearby}
