"""The blind search: quads of the picture are looked up, and each hit is a camera to be verified."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edge_retrieval.geometry.quad_kernels import CODE_UNIT
from edge_retrieval.geometry.quads import choose_quads, with_mirror_images
from edge_retrieval.native import F64_2D, I32_1D, I32_2D, U16_2D
from edge_retrieval.sky.camera import Camera
from edge_retrieval.sky.camera_kernels import CAMERA_SIZE, lens_rays
from edge_retrieval.sky.deadline import Deadline
from edge_retrieval.sky.matching_kernels import ACROSS, DOWN, screen_hits
from edge_retrieval.sky.quad_index import Band
from edge_retrieval.sky.quad_index_kernels import encode_ray_quads
from edge_retrieval.sky.verification import Fit, Verifier

# A camera is accepted when chance would do as well less than once in e to this power, over all that was tried.
ACCEPT_LOG_ODDS = 17.0
# Hits with less support from the screen are not grown. Lower rescues sparse frames, and slows a refusal.
LEAST_SUPPORT = 3.0
GROWTHS_PER_LOOKUP = 6
# A picture ranks its stars a little differently from the catalogue, so this many times its rank count as brighter.
RANK_SLACK = 1.25
# Quad codes are spread about as densely as if they filled this volume evenly.
CODE_VOLUME = 0.15
# Agreement closer than this is luck, and earns no more credit.
CLOSEST_CODE = 0.0015
# Look-ups between two glances at the clock.
QUADS_AT_ONCE = 400


@dataclass(frozen=True)
class Lens:
    """A guess at the lens, good enough to undo what perspective does to the shape of a quad."""

    focal: float  # in picture units
    bend: float = 0.0


@dataclass(frozen=True, eq=False)
class Hypothesis:
    camera: Camera
    quad: I32_1D
    quad_sky: F64_2D
    code_log_odds: float


@dataclass
class Tally:
    """What has been tried on one picture, over all its star lists. The more is tried, the higher the bar."""

    lookups: int = 0
    growths: int = 0
    closest_miss: float = -math.inf

    @property
    def bar(self) -> float:
        return ACCEPT_LOG_ODDS + math.log(max(self.lookups, 1))


class Search:
    """Searches with one list of a picture's stars."""

    def __init__(self, verifier: Verifier, tally: Tally, deadline: Deadline) -> None:
        self._verifier, self._tally, self._deadline = verifier, tally, deadline
        self._points = np.ascontiguousarray(verifier.field[:, ACROSS : DOWN + 1])
        self._quads: dict[tuple[range, int, int], I32_2D] = {}

    def __len__(self) -> int:
        return len(self._points)

    def follow(self, last: Camera) -> Iterator[Fit]:
        self._tally.lookups += 1
        growth = self._verifier.from_last_frame(last, self._tally.bar)
        if growth.log_odds >= self._tally.bar and (fit := self._verifier.polish(growth, growth.log_odds)):
            yield fit

    def fits(
        self, bands: Sequence[Band], lens: Lens, anchors: range, neighbours: int = 6, known: int = 0
    ) -> Iterator[Fit]:
        """The verified cameras that the quads of these stars lead to. `choose_quads` explains the last three."""
        if anchors.start >= len(self._points):
            return
        if (key := (anchors, neighbours, known)) not in self._quads:
            self._quads[key] = choose_quads(self._points, anchors, neighbours, RANK_SLACK, known)
        rays = np.empty((min(len(self._points), int(anchors.stop * RANK_SLACK) + 1), 3))
        lens_rays(lens.focal, lens.bend, self._points, rays)
        for start in range(0, len(self._quads[key]), QUADS_AT_ONCE):
            quads = self._quads[key][start : start + QUADS_AT_ONCE]
            codes = np.empty((len(quads), 4), np.uint16)
            encode_ray_quads(rays, quads, codes)
            codes = with_mirror_images(codes)
            for band in bands:
                self._deadline.check()
                self._tally.lookups += len(codes)
                for hypothesis in self._hypotheses(band, quads, codes):
                    if fit := self._verify(hypothesis):
                        yield fit

    def _hypotheses(self, band: Band, quads: I32_2D, codes: U16_2D) -> Iterator[Hypothesis]:
        hits, distances = band.tree.within(codes, band.tolerance * CODE_UNIT)
        if not len(hits):
            return
        verifier, index = self._verifier, self._verifier.index
        cameras, quad_sky = np.empty((len(hits), CAMERA_SIZE)), np.empty((len(hits), 4, 3))
        support = np.empty(len(hits), np.float32)
        screen_hits(
            *(index.stars, index.starts, index.tiers, band.tree.points, band.tree.payload, hits, quads),
            *(verifier.field, verifier.by_x, band.tolerance, cameras, quad_sky, support),
        )
        for hit in np.argsort(-support, kind="stable")[:GROWTHS_PER_LOOKUP].tolist():
            if support[hit] < LEAST_SUPPORT:
                return
            distance = max(float(distances[hit]) / CODE_UNIT, CLOSEST_CODE)
            chance_hits = len(band.tree.points) * math.pi**2 / 2 * distance**4 / CODE_VOLUME
            camera = Camera(cameras[hit], verifier.stars.frame)
            yield Hypothesis(camera, quads[hits[hit, 0] % len(quads)], quad_sky[hit], -math.log(chance_hits))

    def _verify(self, hypothesis: Hypothesis) -> Fit | None:
        self._deadline.check()
        self._tally.growths += 1
        needed = self._tally.bar - hypothesis.code_log_odds
        growth = self._verifier.from_quad(hypothesis.camera, hypothesis.quad, hypothesis.quad_sky, needed)
        if growth.log_odds < needed:
            self._tally.closest_miss = max(self._tally.closest_miss, growth.log_odds - needed)
            return None
        return self._verifier.polish(growth, growth.log_odds + hypothesis.code_log_odds)
