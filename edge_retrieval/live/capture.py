"""A camera or a video file, through OpenCV."""

import os
from types import ModuleType
from typing import Any

from edge_retrieval.errors import InputError
from edge_retrieval.images import MAX_PIXELS, Picture, open_picture
from edge_retrieval.images.decoder import plain_path
from edge_retrieval.native import Array
from edge_retrieval.storage.memory import Budget

# For a video that does not state its rate.
USUAL_FPS = 25.0
# A decoder's reference frames, and the converted copies of the newest one.
BYTES_PER_PIXEL = 18


class Capture:
    def __init__(self, capture: Any, name: str, budget: Budget, colour: bool) -> None:
        self._capture, self.name, self._budget, self._colour = capture, name, budget, colour
        self._cv2 = cv2 = _quiet_opencv()
        width, height = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if width * height > MAX_PIXELS:
            raise InputError(f"{name}: has frames of {width}x{height}; the limit is {MAX_PIXELS // 10**6} megapixels")
        budget.require(width * height * BYTES_PER_PIXEL, f"{name}: decoding its {width}x{height} frames")
        stated_fps = capture.get(cv2.CAP_PROP_FPS)
        self.fps: float = stated_fps if stated_fps > 0 else USUAL_FPS
        self.stated_seconds: float = max(0.0, capture.get(cv2.CAP_PROP_FRAME_COUNT) / self.fps)

    @classmethod
    def of_camera(cls, device: str, budget: Budget, colour: bool) -> "Capture":
        cv2 = _quiet_opencv()
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
        if not capture.isOpened():
            allowed = os.access(device, os.R_OK | os.W_OK)
            cause = "is not a camera, or another program is using it" if allowed else "join the group 'video' to use it"
            raise InputError(f"{device}: {cause}")
        return cls(capture, device, budget, colour)

    @classmethod
    def of_video(cls, path: str, budget: Budget, colour: bool) -> "Capture":
        cv2 = _quiet_opencv()
        # FFmpeg reads protocols and patterns in a name. Given a plain file, it lets no playlist reach the network.
        with plain_path(path) as plain:
            capture = cv2.VideoCapture(plain, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        if not capture.isOpened():
            raise InputError(f"{path}: is neither a picture nor a video that can be read")
        return cls(capture, path, budget, colour)

    def advance(self) -> bool:
        """Move to the next frame, if there is one, without the cost of converting it."""
        return self._capture.grab()

    def position_seconds(self) -> float:
        return self._capture.get(self._cv2.CAP_PROP_POS_MSEC) / 1000

    def pixels(self) -> Array | None:
        """The current frame as RGB or grey, or None if it is damaged."""
        decoded, bgr = self._capture.retrieve()
        conversion = self._cv2.COLOR_BGR2RGB if self._colour else self._cv2.COLOR_BGR2GRAY
        return self._cv2.cvtColor(bgr, conversion) if decoded else None

    def picture(self, pixels: Array) -> Picture:
        return open_picture(pixels, self._budget, self.name)

    def close(self) -> None:
        self._capture.release()


def _quiet_opencv() -> ModuleType:
    """OpenCV and FFmpeg would add their own complaints to our one-line errors."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    return cv2
