import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.photos.pictures import cover, photograph, save

# A child inherits its parent's peak memory, so a bare interpreter stands between it and pytest.
METER = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), used.ru_maxrss / 1024)
"""


def metered(*args):
    command = [sys.executable, "-S", "-c", METER, sys.executable, "-m", "edge_retrieval", *map(str, args)]
    status, peak_mb = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-2:]
    return int(status), float(peak_mb)


def test_find_answers_each_image_in_order(cli, covers_pack, tmp_path):
    save(tmp_path, {"known.jpg": photograph(cover(0))[0], "stranger.jpg": photograph(cover(100))[0]})
    images = [tmp_path / name for name in ("known.jpg", "missing.jpg", "stranger.jpg")]
    done = cli("find", covers_pack, *images, "--json", "--annotate", tmp_path)
    known, missing, stranger = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert known["found"]
    assert known["matches"][0].keys() >= {"item", "reference", "inliers", "confidence", "homography", "outline"}
    assert "No such file" in missing["error"]
    assert (stranger["found"], stranger["matches"], bool(stranger["reason"])) == (False, [], True)

    before, after = (np.asarray(Image.open(tmp_path / name), int) for name in ("known.jpg", "known.annotated.jpg"))
    x, y = np.mean(known["matches"][0]["outline"][:2], axis=0).round().astype(int)
    assert np.abs(after - before)[y, x].max() > 40 > np.abs(after - before)[5, 5].max()


def test_find_speaks_to_people_and_exits_1_for_no_match(cli, covers_pack, tmp_path):
    save(tmp_path, {"known.jpg": photograph(cover(0))[0], "stranger.jpg": photograph(cover(100))[0]})
    done = cli("find", covers_pack, "known.jpg", "stranger.jpg", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.startswith("known.jpg: cover-0 at (")
    assert "\nstranger.jpg: no match: " in done.stdout


def test_build_names_each_bad_file_and_uses_the_rest(cli, tmp_path):
    folder = save(tmp_path / "in", {"a.jpg": cover(0), "b.jpg": cover(1)})
    (folder / "cut.jpg").write_bytes((folder / "a.jpg").read_bytes()[:3000])
    (folder / "empty.png").touch()
    (folder / "dangling.jpg").symlink_to("nowhere")
    done = cli("build", folder, "-o", tmp_path / "p.pack")
    assert done.returncode == 2
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [
        str(folder / name) for name in ("cut.jpg", "dangling.jpg", "empty.png")
    ]
    assert "2 items, 2 pictures" in done.stdout


def test_add_and_remove_report_the_change(cli, covers_pack, tmp_path):
    pack = shutil.copy(covers_pack, tmp_path)
    assert "9 pictures (1 added)" in cli("add", pack, save(tmp_path / "in", {"new.jpg": cover(20)})).stdout
    report = json.loads(cli("remove", pack, "cover-0", "new", "--json").stdout)
    assert (report["items"], report["removed"]) == (7, 2)


@pytest.mark.parametrize("command", [("find", "{}", "{}"), ("remove", "{}", "a"), ("build", "{.parent}", "-o", "{}")])
def test_a_picture_in_place_of_a_pack_is_refused_and_unharmed(cli, tmp_path, command):
    picture = save(tmp_path, {"a.jpg": cover(0)}) / "a.jpg"
    before = picture.read_bytes()
    done = cli(*(part.format(picture) for part in command))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "not a pack" in done.stderr
    assert picture.read_bytes() == before


def test_48_megapixels_fit_in_128_mb_as_reference_and_as_query(tmp_path):
    huge = cv2.resize(cover(0, (400, 300)), (8000, 6000))
    folder = save(tmp_path / "in", {"huge.jpg": huge})
    for command in (("build", folder, "-o", tmp_path / "p.pack"), ("find", tmp_path / "p.pack", folder / "huge.jpg")):
        status, peak_mb = metered(*command)
        assert status == 0
        assert peak_mb <= 128


def test_every_pass_keeps_to_64_mb(covers_pack, tmp_path):
    save(tmp_path, {"known.jpg": photograph(cover(0), fill=0.1, frame=(1600, 1200))[0]})
    status, peak_mb = metered("find", covers_pack, *[tmp_path / "known.jpg"] * 3, "--thorough", "--memory", 64)
    assert status == 0
    assert peak_mb <= 64
