"""Named stars, deep-sky objects and constellations, and which of them a camera sees."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from edge_retrieval.model_files import MODELS
from edge_retrieval.native import F64_1D, F64_2D, Array
from edge_retrieval.sky import sphere
from edge_retrieval.sky.camera import Camera
from edge_retrieval.storage.container import PackReader

NAMES_FILE, NAMES_KIND = MODELS / "sky" / "names.dat", "sky names"
# The columns of `objects`. The first three are a unit vector, and the most prominent rows come first.
MAGNITUDE, SIZE_ARCMIN = 3, 4
# A deep-sky object smaller than this many pixels is lost in the picture, unless it has a name.
SMALLEST_OBJECT_PX = 4
# Each stroke of a constellation's figure is cut into this many pieces, so that it bends with the lens.
STROKE_PIECES = 12


@dataclass(frozen=True)
class SkyObject:
    designation: str  # "Alpha Lyr", "M 31"
    name: str  # "Vega", "Andromeda"; empty if it has none
    kind: str  # "star", "galaxy", "nebula", "open cluster" and so on
    ra: float
    dec: float
    magnitude: float | None
    x: float
    y: float
    radius_px: float  # 0 for a star

    @property
    def label(self) -> str:
        if self.kind == "star" or not self.name:
            return self.name or self.designation
        return f"{self.designation} ({self.name})" if self.designation.startswith("M ") else self.name


@dataclass(frozen=True, eq=False)
class Figure:
    """The part of a constellation's stick figure that is in view."""

    name: str
    lines: list[F64_2D]  # each (N, 2), in pixels; the ends may lie outside the picture


@functools.cache
def _reader() -> PackReader:
    return PackReader(NAMES_FILE, NAMES_KIND)


@functools.cache
def _table(name: str) -> Array:
    return _reader().arrays[name].read()


@functools.cache
def _label_ends() -> Array:
    return np.append(np.flatnonzero(_table("labels") == ord("\n")), len(_table("labels")))


def _label(row: int) -> list[str]:
    """An object's designation, name and kind."""
    ends = _label_ends()
    return _table("labels")[ends[row - 1] + 1 if row else 0 : ends[row]].tobytes().decode().split("\t")


@functools.cache
def _constellation_names() -> list[str]:
    return _table("constellations").tobytes().decode().split("\n")


def objects_in_view(camera: Camera, limit: int) -> list[SkyObject]:
    """The most prominent first."""
    objects, (centre, radius) = _table("objects"), camera.cone()
    near = np.flatnonzero(objects[:, :3] @ centre.astype(np.float32) >= math.cos(min(1.05 * radius + 1e-3, math.pi)))
    sky = sphere.normalised(objects[near, :3].astype(float))
    pixels = camera.to_pixels(sky)
    focal_px = camera.frame.unit_px / radius
    radii = np.radians(objects[near, SIZE_ARCMIN] / 120) * focal_px
    visible = camera.frame.holds(pixels) & ((radii == 0) | (2 * radii >= SMALLEST_OBJECT_PX) | _table("famous")[near])
    chosen = np.flatnonzero(visible)[:limit]
    found = []
    for at, ra, dec in zip(chosen.tolist(), *(angles.tolist() for angles in sphere.ra_dec(sky[chosen])), strict=True):
        designation, name, kind = _label(near[at])
        magnitude = float(objects[near[at], MAGNITUDE])
        known = None if math.isnan(magnitude) else round(magnitude, 2)
        x, y = pixels[at].tolist()
        found.append(SkyObject(designation, name, kind, ra, dec, known, x, y, float(radii[at])))
    return found


def constellations_at(ra_deg: F64_1D, dec_deg: F64_1D) -> list[str]:
    """A point is in the constellation whose boundary is crossed an odd number of times on the way north."""
    ra_from, dec_from, ra_to, dec_to, owner = _table("boundaries").T
    span, gone = _wrapped(ra_to - ra_from), _wrapped(ra_deg.astype(np.float32)[:, None] - ra_from)
    points, edges = np.nonzero((gone >= 0) != (gone >= span))
    north = dec_from[edges] + gone[points, edges] / span[edges] * (dec_to - dec_from)[edges] > dec_deg[points]
    names = _constellation_names()
    crossings = np.zeros((len(ra_deg), len(names)), int)
    crossings[:, names.index("Ursa Minor")] = 1  # where the way north ends
    np.add.at(crossings, (points[north], owner[edges[north]].astype(int)), 1)
    return [names[number] for number in (crossings % 2).argmax(axis=1)]


def _wrapped(degrees: Array) -> Array:
    return degrees - 360 * np.rint(degrees / 360)


def figures_in_view(camera: Camera) -> list[Figure]:
    strokes = _table("strokes").astype(float)
    shares = np.linspace(0, 1, STROKE_PIECES + 1)[:, None]
    centre, radius = camera.cone()
    lines: dict[int, list[F64_2D]] = {}
    for stroke in strokes:
        # In a narrow field a stroke is far longer than the picture, so only its part near the picture is drawn.
        if (part := _part_within(stroke[:3], stroke[3:6], centre, 1.2 * radius, shares)) is not None:
            pixels = camera.to_pixels(part)
            if camera.frame.holds(pixels).any():
                lines.setdefault(int(stroke[6]), []).append(pixels[np.isfinite(pixels[:, 0])])
    return [Figure(_constellation_names()[number], found) for number, found in lines.items()]


def _part_within(start: F64_1D, end: F64_1D, centre: F64_1D, radius: float, shares: F64_2D) -> F64_2D | None:
    """Points along that part of a great-circle arc which lies within a cone."""
    onward = end - start * (start @ end)
    length = math.atan2(math.sqrt(onward @ onward), start @ end)
    onward /= math.sin(length) or 1
    nearest, closeness = math.atan2(onward @ centre, start @ centre), math.hypot(onward @ centre, start @ centre)
    if closeness <= math.cos(min(radius, math.pi)):
        return None
    half = math.acos(max(math.cos(min(radius, math.pi)) / closeness, -1))
    first, last = max(0, nearest - half), min(length, nearest + half)
    angles = first + shares * (last - first)
    return np.cos(angles) * start + np.sin(angles) * onward if first < last else None
