"""Simulated pictures whose right answers are known."""

import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from edge_retrieval.demo.posters import POSTERS, photograph
from edge_retrieval.native import Array
from edge_retrieval.photos.answers import Recognition
from edge_retrieval.sky import sphere
from edge_retrieval.sky.simulate import View, simulate
from edge_retrieval.sky.solution import Solution
from edge_retrieval.sky.star_index import StarIndex

# An answer further than this from the truth is wrong.
TOLERANCE_PX = 8.0
VIEWS = {
    "orion": View(83.8, 1.0, 34, rotation_deg=8),
    "pleiades": View(56.75, 24.1, 4, rotation_deg=130, mirrored=True),
}


@dataclass(frozen=True)
class SkyScene:
    name: str
    jpeg: bytes
    view: View

    def error_px(self, answer: object) -> float:
        """How far the answer puts the centre from where it is."""
        if not isinstance(answer, Solution):
            return math.inf
        found, true = (sphere.unit_vectors(each.ra, each.dec) for each in (answer, self.view))
        return float(sphere.separation(found, true)) * self.view.focal_px


@dataclass(frozen=True)
class PhotoScene:
    name: str
    jpeg: bytes
    outlines: dict[str, Array]

    def error_px(self, answer: object) -> float:
        """How far the worst corner is from where it should be; infinite unless exactly the right items are named."""
        if not isinstance(answer, Recognition) or sorted(m.item for m in answer.matches) != sorted(self.outlines):
            return math.inf
        return max(float(np.hypot(*(self.outlines[m.item] - m.outline).T).max()) for m in answer.matches)


def sky_scenes(index: StarIndex) -> list[SkyScene]:
    return [SkyScene(name, _jpeg(simulate(index, view)), view) for name, view in VIEWS.items()]


def photo_scenes() -> list[PhotoScene]:
    scenes = []
    for seed, (name, posters) in enumerate({"one-poster": POSTERS[:1], "two-posters": POSTERS[1:]}.items()):
        pixels, outlines = photograph(posters, seed)
        items = [poster.item for poster in posters]
        scenes.append(PhotoScene(name, _jpeg(pixels), dict(zip(items, outlines, strict=True))))
    return scenes


def _jpeg(pixels: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    return file.getvalue()
