"""Requests whose body is a picture to ask about. It stays in memory, and is gone with the answer."""

import io
import math
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import numpy as np

from edge_retrieval.errors import InputError
from edge_retrieval.guide.geography import Position, parse_position
from edge_retrieval.images import Picture, open_picture
from edge_retrieval.images.opening import HEAD_BYTES, SIGNATURES, picture_format
from edge_retrieval.locator import Located
from edge_retrieval.reports import locate as report
from edge_retrieval.server.handler import Handler
from edge_retrieval.server.refusal import Refusal
from edge_retrieval.server.worker import Result
from edge_retrieval.sky.solution import Solution

PREVIEW_SIDE_PX, PREVIEW_QUALITY = 1600, 85
STREAM_NAME = re.compile(r"[\w-]{1,64}")


class PictureHandler(Handler):
    takes_pictures = True

    def admit_body(self, head: bytes) -> None:
        if head.startswith(b"--") and self.request.headers.get("Content-Type", "").startswith("multipart/"):
            raise Refusal(HTTPStatus.BAD_REQUEST, "send the picture itself, not a form: curl --data-binary @FILE")
        if picture_format(head) is None:
            cause = f"is not a picture ({', '.join(SIGNATURES)})" if head else "is empty"
            raise Refusal(HTTPStatus.BAD_REQUEST, f"the file {cause}")

    async def with_picture(self, job: Callable[[Picture], Result]) -> Result:
        body, budget = self.body, self.services.engines.budget
        self.admit_body(body[:HEAD_BYTES])
        return await self.submit(lambda: job(open_picture(body, budget)))

    async def answer(self, ask: Callable[[Picture], dict[str, Any]]) -> None:
        """Send what `ask` says, with the picture's size and the time that it took."""

        def timed(picture: Picture) -> dict[str, Any]:
            started = time.perf_counter()
            with self.services.engines.unchanged():
                fields = ask(picture)
                self._add_titles([*fields.get("matches", ()), *fields.get("similar", ())])
            seconds = round(time.perf_counter() - started, 5)
            return fields | {"width": picture.width, "height": picture.height, "seconds": seconds}

        self.send_json(await self.with_picture(timed))

    def _add_titles(self, named: list[dict[str, Any]]) -> None:
        """The app shows guesses and search results by their titles too."""
        for each in named:
            if "title" not in each and (title := self.services.engines.finder.guide.entry(each["item"]).title):
                each["title"] = title


class Locate(PictureHandler):
    async def post(self) -> None:
        near, kind, stream = (self.get_query_argument(name, None) for name in ("near", "kind", "stream"))
        if kind not in (None, "photo", "sky"):
            raise InputError("kind must be photo or sky")
        if stream is not None and not STREAM_NAME.fullmatch(stream):
            raise InputError("stream must be a word of up to 64 letters and digits")
        place = parse_position(near) if near else None
        await self.answer(lambda picture: self._locate(picture, place, kind, stream))

    def _locate(self, picture: Picture, near: Position | None, kind: str | None, stream: str | None) -> dict[str, Any]:
        engines = self.services.engines
        if stream is None or engines.pack is None or kind == "sky":
            return _located_json(engines.locate(picture, near, kind))
        tracker = self.services.streams.tracker(stream, engines.finder)
        searches: list[Located] = []

        def search(frame: Picture) -> Any:
            searches.append(engines.locate(frame, near, kind))
            return searches[0].answer

        answer = tracker.see(picture, time.monotonic(), search)
        located = searches[0] if searches and searches[0].answer is answer else Located("photo", answer)
        return _located_json(located) | {"tracked": tracker.tracked}


class Search(PictureHandler):
    """Every reference that shows the picture, or a region of it."""

    async def post(self) -> None:
        from edge_retrieval.photos.appearances.searcher import Searcher
        from edge_retrieval.reports.search import as_json

        text, engines = self.get_query_argument("region", None), self.services.engines
        region = _region(text) if text else None

        await self.answer(lambda picture: as_json(Searcher(engines.finder).search(picture, region)))


class Preview(PictureHandler):
    """A JPEG of a picture in a format that browsers do not show."""

    async def post(self) -> None:
        jpeg = await self.with_picture(_preview)
        self.set_header("Content-Type", "image/jpeg")
        self.finish(jpeg)


def _located_json(located: Located) -> dict[str, Any]:
    fields = report.as_json(located)
    if isinstance(located.answer, Solution):
        fields["figures"] = [
            {"name": figure.name, "lines": [np.round(line, 1).tolist() for line in figure.lines]}
            for figure in located.answer.figures()
        ]
    return fields


def _region(text: str) -> tuple[float, float, float, float]:
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        x = y = width = height = math.nan
    if not math.isfinite(x + y + width + height):
        raise InputError("region must be four numbers: X,Y,WIDTH,HEIGHT")
    return x, y, width, height


def _preview(picture: Picture) -> bytes:
    from PIL import Image

    pixels = picture.fitted(PREVIEW_SIDE_PX, colour=picture.is_colour).pixels
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=PREVIEW_QUALITY)
    return file.getvalue()
