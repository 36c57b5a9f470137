"""Which items of a pack does a picture show, and where?"""

import functools
import os
from collections.abc import Iterable

from edge_retrieval.images import Picture, Source, open_picture
from edge_retrieval.photos import evidence, units
from edge_retrieval.photos.answers import Ambiguity, Guess, Match, Recognition, Unrecognised
from edge_retrieval.photos.appearances.regions import Crop
from edge_retrieval.photos.fallbacks import Fallbacks
from edge_retrieval.photos.index import InvertedFile
from edge_retrieval.photos.look_alikes import Claim
from edge_retrieval.photos.matches import match_of
from edge_retrieval.photos.pack import PhotoPack
from edge_retrieval.photos.passes import Search, passes_for
from edge_retrieval.photos.scene import Scene
from edge_retrieval.photos.verification import Sighting, Target
from edge_retrieval.storage.headroom import release_library_pages
from edge_retrieval.storage.memory import MB, Budget

SMALLEST_SIDE = 32
LEAST_FEATURES = 20
# Decoded thumbnails kept between queries, since a camera shows one object for many frames.
CACHED_TARGETS = 6
# What a search takes beside the open pack, with the library code that it pages in: at the least, and at full size.
LEAST_WORKING_BYTES, AMPLE_WORKING_BYTES = 22 * MB, 36 * MB
# A sighting that failed by less than this much evidence is named as similar.
NEAR_MISS, MOST_SIMILAR = 0.7, 3


class Finder:
    """An open pack, ready for any number of pictures. It does not see later changes to the file."""

    def __init__(
        self,
        pack: str | os.PathLike[str] | PhotoPack,
        memory_mb: float | None = None,
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        """`model` is the ONNX file that made the pack's learned codes, if that was not the built-in one."""
        self.budget = Budget(memory_mb)
        self.pack = pack if isinstance(pack, PhotoPack) else PhotoPack(pack)
        if not self.budget.fits(AMPLE_WORKING_BYTES):
            release_library_pages()
        self.budget.require(LEAST_WORKING_BYTES + 64 * len(self.pack), f"{self.pack.reader.path}: searching it")
        self.fallbacks = Fallbacks(self.pack, self.budget, model)
        self.index = InvertedFile(self.pack, self.budget)
        self._views_of = functools.lru_cache(1024)(self.pack.views_of)
        self._target = functools.lru_cache(CACHED_TARGETS)(functools.partial(Target.load, self.pack))

    def find(
        self,
        source: Source,
        prefer: Iterable[str] = (),
        *,
        quick: bool = False,
        thorough: bool = False,
        region: tuple[float, float, float, float] | None = None,
    ) -> Recognition | Unrecognised:
        """Recognise a path, the bytes of a file, an RGB or grey array, or an open picture.

        The items in `prefer` are checked first; the search goes on beyond them. `quick` makes only the first, cheap
        pass, and `thorough` makes every pass even when something has been found. `region` is the box
        (x, y, width, height) to look in.
        """
        picture = open_picture(source, self.budget)
        if region is None:
            return self._recognise(picture, prefer, quick, thorough)
        crop = Crop.of(picture, region)
        return crop.placed(self._recognise(crop.picture, prefer, quick, thorough))

    def _recognise(
        self, picture: Picture, prefer: Iterable[str], quick: bool, thorough: bool
    ) -> Recognition | Unrecognised:
        scene = Scene(picture)
        if min(picture.width, picture.height) < SMALLEST_SIDE:
            return Unrecognised(f"the picture is only {picture.width}x{picture.height} pixels")
        if (by_arrangement := self.fallbacks.first(scene)) is not None:
            return by_arrangement
        preferred = [number for item in prefer for number in self._views_of(item)]
        search = Search(self.pack, self.index, self._target, scene, preferred)
        for effort in passes_for(self.pack, thorough)[: 1 if quick else None]:
            search.run(effort)
            if not thorough and search.is_settled(effort):
                break
        answer = self._answer(search, scene)
        if quick or isinstance(answer, Recognition):
            return answer
        return self.fallbacks.improve(answer, search, scene, self._answer)

    def _answer(self, search: Search, scene: Scene) -> Recognition | Unrecognised:
        # What fills most of the picture is what the camera was pointed at.
        claims = sorted(search.claims, key=lambda claim: -claim.best.agreeing_area)
        matches = tuple(self._match(claim.best, scene) for claim in claims if not claim.equals)
        ambiguous = tuple(self._ambiguity(claim, scene) for claim in claims if claim.equals)
        if matches:
            return Recognition(matches, ambiguous)
        if ambiguous:
            return Unrecognised.between(ambiguous)
        if search.features < LEAST_FEATURES:
            return Unrecognised("the picture has almost no detail; add light, or focus")
        near = sorted(
            (s for s in search.sightings if s.evidence > evidence.ACCEPT - NEAR_MISS), key=lambda s: -s.evidence
        )
        similar: dict[int, Guess] = {}
        for sighting in near:
            similar.setdefault(sighting.pose.item, self._guess(sighting))
        if similar:
            return Unrecognised(
                "too little agrees to be sure; move closer, and face it", (*similar.values(),)[:MOST_SIMILAR]
            )
        return Unrecognised("nothing in the pack matches; move closer, and hold still")

    def _match(self, sighting: Sighting, scene: Scene) -> Match:
        reference = self.pack.reference(sighting.pose.reference)
        to_query = units.to_pixels(scene.unit) @ sighting.alignment.homography
        return match_of(reference, to_query, sighting.pose.inliers, evidence.confidence(sighting.evidence))

    def _ambiguity(self, claim: Claim, scene: Scene) -> Ambiguity:
        return Ambiguity(tuple(map(self._guess, [claim.best, *claim.equals])), self._match(claim.best, scene).outline)

    def _guess(self, sighting: Sighting) -> Guess:
        reference = self.pack.reference(sighting.pose.reference)
        return Guess(reference.item, reference.name)
