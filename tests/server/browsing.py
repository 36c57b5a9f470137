"""The system's Chromium, with a phone's window and a film for its camera."""

import contextlib
import shutil

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1360, "height": 860}}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def chromium(playwright, film):
    """The film is read each time that a page opens the camera, so it may change between pages."""
    flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
    flags += ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    with contextlib.closing(playwright.chromium.launch(executable_path=CHROMIUM, args=flags)) as browser:
        yield browser
