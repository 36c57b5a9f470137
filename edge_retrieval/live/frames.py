"""Frames from a camera, a video or a folder. A reader who falls behind gets the newest frame, never a backlog."""

import contextlib
import itertools
import os
import re
import stat
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass

from edge_retrieval.errors import InputError
from edge_retrieval.images import Picture
from edge_retrieval.images.opening import picture_format, read_head
from edge_retrieval.live.capture import Capture
from edge_retrieval.live.folder import Arrivals
from edge_retrieval.native import Array
from edge_retrieval.storage.memory import Budget

# Where decoding alone is slower than the video, skipping never catches up. After this long, the video waits for us.
CATCH_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Frame:
    picture: Picture
    # From 0. Dropped frames are counted, so a gap shows how many there were.
    number: int
    # Into the video, or since the camera or folder was opened.
    seconds: float


Frames = Generator[Frame, None, None]


def open_frames(
    source: str,
    budget: Budget | None = None,
    *,
    colour: bool = True,
    every_frame: bool = False,
    on_unreadable: Callable[[InputError], None] = lambda _: None,
) -> Frames:
    """Follow a camera (`0`, `/dev/video0`), a video, a folder, or one picture that is written again and again.

    A video plays at its own speed and then ends. `every_frame` drops nothing of a video or folder, and does not wait.
    A source that cannot be used is refused here, before the first frame is asked for. Close the result when done.
    """
    budget = budget or Budget()
    path = f"/dev/video{source}" if re.fullmatch(r"\d{1,3}", source) and not os.path.exists(source) else source
    try:
        mode = os.stat(path).st_mode
    except OSError as error:
        cause = "addresses are not opened; name a camera, a video file or a folder" if "://" in path else error.strerror
        raise InputError(f"{path}: {cause}") from None
    if stat.S_ISCHR(mode):
        return _camera_frames(Capture.of_camera(path, budget, colour))
    if stat.S_ISDIR(mode) or picture_format(read_head(path, path)):
        return _file_frames(Arrivals(path, budget, on_unreadable), every_frame)
    return _video_frames(Capture.of_video(path, budget, colour), every_frame)


def _file_frames(arrivals: Arrivals, every_frame: bool) -> Frames:
    started = time.monotonic()
    for number, picture in arrivals.follow(every_frame):
        yield Frame(picture, number, time.monotonic() - started)


def _video_frames(video: Capture, every_frame: bool) -> Frames:
    with contextlib.closing(video):
        started = asked = time.monotonic()
        for number in itertools.count():
            if not video.advance():
                return
            seconds, now = video.position_seconds() or number / video.fps, time.monotonic()
            if number == 0 or now - asked > CATCH_UP_SECONDS:
                started = now - seconds
            if not every_frame:
                if started + seconds + 1 / video.fps < now:
                    continue
                time.sleep(max(0.0, started + seconds - now))
            if (pixels := video.pixels()) is not None:
                yield Frame(video.picture(pixels), number, seconds)
            asked = time.monotonic()


def _camera_frames(camera: Capture) -> Frames:
    """A thread empties the driver's queue, which would otherwise hand a slow reader frames from seconds ago."""
    newest: list[tuple[int, float, Array] | None] = []
    changed, stopping, started = threading.Condition(), threading.Event(), time.monotonic()

    def publish(frame: tuple[int, float, Array] | None) -> None:
        with changed:
            newest[:] = [frame]
            changed.notify()

    def drain() -> None:
        with contextlib.closing(camera):
            try:
                for number in itertools.count():
                    if stopping.is_set() or not camera.advance():
                        break
                    if (pixels := camera.pixels()) is not None:
                        publish((number, time.monotonic() - started, pixels))
            finally:
                publish(None)

    thread = threading.Thread(target=drain, name="camera", daemon=True)
    thread.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: newest)
                frame = newest.pop()
            if frame is None:
                raise InputError(f"{camera.name}: the camera stopped sending frames")
            number, seconds, pixels = frame
            yield Frame(camera.picture(pixels), number, seconds)
    finally:
        stopping.set()
        thread.join()
