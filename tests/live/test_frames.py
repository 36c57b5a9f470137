import contextlib
import io
import os
import queue
import socket
import threading
import time

import cv2
import numpy as np
import pytest
from astropy.io import fits
from PIL import Image

from edge_retrieval.errors import InputError
from edge_retrieval.live import folder
from edge_retrieval.live.capture import Capture
from edge_retrieval.live.frames import open_frames
from edge_retrieval.storage.memory import Budget

FPS = 50


def write_video(path, frames):
    """Frame n is red to the level 4 n."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), FPS, (64, 48))
    for number in range(frames):
        writer.write(np.full((48, 64, 3), (0, 0, 4 * number), np.uint8))
    writer.release()
    return str(path)


def encoded(kind, width=200):
    pixels = np.random.default_rng(0).integers(0, 255, (150, width), np.uint8)
    file = io.BytesIO()
    if kind == "FITS":
        fits.writeto(file, pixels)
    else:
        Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def next_in_background(frames):
    given = queue.Queue()
    threading.Thread(target=lambda: given.put(next(frames)), daemon=True).start()
    return given


def test_every_frame_of_a_video_comes_in_order_as_rgb_with_its_time(tmp_path):
    frames = list(open_frames(write_video(tmp_path / "clip.avi", 30), every_frame=True))
    assert [frame.number for frame in frames] == list(range(30))
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(30) / FPS)
    assert frames[25].picture.fitted(64, colour=True).pixels[10, 10].tolist() == pytest.approx([100, 0, 0], abs=4)


def test_a_slow_reader_of_a_video_loses_frames_and_no_time(tmp_path):
    numbers = []
    for frame in open_frames(write_video(tmp_path / "clip.avi", 50)):
        numbers.append(frame.number)
        time.sleep(10 / FPS)
    assert numbers[0] == 0
    assert all(np.diff(numbers) >= 9)


def test_a_video_is_not_played_faster_than_it_was_filmed(tmp_path):
    frames, started = open_frames(write_video(tmp_path / "clip.avi", 15)), time.monotonic()
    assert all(time.monotonic() - started >= frame.seconds for frame in frames)


def test_a_camera_gives_its_newest_frame_and_says_when_it_stops(tmp_path, monkeypatch):
    camera = Capture.of_video(write_video(tmp_path / "clip.avi", 40), Budget(), colour=False)
    exposures, waiting, advance = threading.Semaphore(1), threading.Semaphore(0), camera.advance

    def wait_for_an_exposure():
        waiting.release()
        return exposures.acquire(timeout=20) and advance()

    monkeypatch.setattr(camera, "advance", wait_for_an_exposure)
    monkeypatch.setattr(Capture, "of_camera", lambda *_: camera)
    frames = open_frames(os.devnull)
    assert next(frames).number == 0
    exposures.release(30)
    for _ in range(32):
        waiting.acquire()
    assert next(frames).number == 30
    exposures.release(30)
    with pytest.raises(InputError, match="stopped sending"):
        list(frames)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "FITS"])
def test_a_file_is_given_only_once_it_is_whole(tmp_path, kind):
    given, whole = next_in_background(open_frames(str(tmp_path))), encoded(kind)
    with open(tmp_path / "capture", "wb", buffering=0) as file:
        file.write(whole[: len(whole) * 3 // 4])
        with pytest.raises(queue.Empty):
            given.get(timeout=0.25)
        file.write(whole[len(whole) * 3 // 4 :])
    assert given.get(timeout=20).picture.grey().pixels.shape == (150, 200)


def test_of_waiting_files_the_newest_whole_picture_is_given(tmp_path):
    files = {"z.png": encoded("PNG", 10), "a.png": encoded("PNG", 20), "half.png": encoded("PNG")[:999]}
    files |= {"log.txt": b"exposing", "next.png.part": encoded("PNG"), "._a.png": encoded("PNG")}
    for age, (name, content) in enumerate(files.items()):
        (tmp_path / name).write_bytes(content)
        os.utime(tmp_path / name, (age, age))
    newest = next(open_frames(str(tmp_path)))
    assert (newest.number, newest.picture.width) == (1, 20)
    frames = open_frames(str(tmp_path), every_frame=True)
    assert [next(frames).picture.width for _ in range(2)] == [10, 20]


def test_one_file_that_is_written_again_is_given_again(tmp_path):
    (capture := tmp_path / "capture.jpg").write_bytes(encoded("JPEG", 10))
    frames = open_frames(str(capture))
    assert next(frames).picture.width == 10
    capture.write_bytes(encoded("JPEG", 20))
    assert next(frames).picture.width == 20


def test_a_file_that_changes_while_it_is_read_is_given_as_it_ends_up(tmp_path, monkeypatch):
    (capture := tmp_path / "capture.jpg").write_bytes(encoded("JPEG", 10))
    rewrites, open_picture = [encoded("JPEG", 20)], folder.open_picture

    def open_then_rewrite(*args):
        picture = open_picture(*args)
        picture.grey(folder.TRIAL_SHRINK)
        if rewrites:
            capture.write_bytes(rewrites.pop())
        return picture

    monkeypatch.setattr(folder, "open_picture", open_then_rewrite)
    assert next(open_frames(str(tmp_path))).picture.width == 20


def test_a_picture_that_stays_damaged_is_reported_once(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "PATIENCE_SECONDS", 0)
    (tmp_path / "bad.jpg").write_bytes(encoded("JPEG")[:2000])
    faults = queue.Queue()
    given = next_in_background(open_frames(str(tmp_path), on_unreadable=faults.put))
    assert "bad.jpg: is a truncated" in str(faults.get(timeout=20))
    (tmp_path / "good.jpg").write_bytes(encoded("JPEG"))
    assert given.get(timeout=20).picture.name.endswith("good.jpg")
    assert faults.empty()


def test_neither_an_address_nor_a_playlist_is_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/clip.ts"
        with pytest.raises(InputError, match="addresses are not opened"):
            open_frames(address)
        playlists = {
            "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n",
            "list.txt": f"ffconcat version 1.0\nfile '{address}'\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            with contextlib.suppress(InputError):
                assert not list(open_frames(str(tmp_path / name)))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("source", "cause"),
    [("missing.mp4", "No such file"), ("999", "/dev/video999"), (os.devnull, "not a camera"), (__file__, "neither")],
)
def test_an_unusable_source_is_refused_at_once_in_one_line(source, cause, capfd):
    with pytest.raises(InputError, match=cause):
        open_frames(source)
    assert capfd.readouterr().err == ""
