"""The demo's posters as a folder of references, with the guide of an invented open-air exhibition."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from edge_retrieval.demo.posters import POSTERS

POSTER_WIDTH_M = 0.6
# A latitude, a longitude and a description for each poster.
STANDS = {
    "harbour-lights": (47.5011, 9.7432, "Gabled houses and two sails under a full moon, in six flat inks."),
    "form-and-colour": (47.5019, 9.7449, "Seventy-two tiles, each a triangle, a quarter circle or a half circle."),
    "night-garden": (47.5002, 9.7461, "A bed of flowers with five to nine petals, scattered over dark leaves."),
}
LABELS = [
    ("harbour-lights", 360, 85, "Full moon"),
    ("harbour-lights", 120, 440, "Fishing boat"),
    ("form-and-colour", 240, 240, "Four tiles meet"),
    ("night-garden", 240, 260, "The flower bed"),
]


def write_references(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for poster in POSTERS:
        Image.fromarray(poster.draw()).save(folder / f"{poster.item}.jpg", quality=92)
    _write_csv(
        folder / "guide.csv",
        ("item", "title", "latitude", "longitude", "description", "width_m"),
        [(poster.item, poster.title, *STANDS[poster.item], POSTER_WIDTH_M) for poster in POSTERS],
    )
    _write_csv(
        folder / "labels.csv",
        ("item", "picture", "x", "y", "text"),
        [(item, f"{item}.jpg", *label) for item, *label in LABELS],
    )
    return folder


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
