import os
import platform
import shutil
import subprocess
from itertools import count

import pytest

from firmware_tools.bundle import add_device_files, write_checksums

STEPS = ("cp", "mv", "ln", "rm", "mkdir", "chmod", "sync")
CUT_POWER = 'echo >> "$STEP_FILE"; [ "$(wc -l < "$STEP_FILE")" = "$CUT_AT" ] && kill -9 $PPID $$'


def make_bundle(folder, version, selftest_status=0, pack=b"the bundle's pack"):
    """A bundle with the real installer and units, around a program that only gives a self-test's verdict."""
    folder.mkdir()
    (folder.parent / "guide.pack").write_bytes(pack)
    add_device_files(folder, platform.machine(), [folder.parent / "guide.pack"])
    (folder / "VERSION").write_text(version)
    (folder / "edge-retrieval").write_text(f"#!/bin/sh\nexit {selftest_status}\n")
    (folder / "edge-retrieval").chmod(0o755)
    write_checksums(folder)
    return folder


def install(bundle, root, *args, env=None):
    # A real sync would wait for every other program's writes.
    (tools := root.parent / "no-sync").mkdir(exist_ok=True)
    if not (tools / "sync").exists():
        (tools / "sync").symlink_to(shutil.which("true"))
    env = env or os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    command = ["sh", bundle / "install.sh", "--root", root, *args]
    return subprocess.run(command, capture_output=True, text=True, env=env, check=False)


def running(root):
    """The version that the services would start, after testing that all its files are there."""
    current = root / "opt/edge-retrieval/current"
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=current, check=True)
    return (current / "VERSION").read_text()


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    assert install(make_bundle(tmp_path / "one", "1"), tmp_path / "root", "serve").returncode == 0
    return tmp_path / "root"


def test_an_update_keeps_packs_and_settings_and_can_be_rolled_back(root, tmp_path):
    pack, settings = root / "srv/edge-retrieval/guide.pack", root / "etc/edge-retrieval.conf"
    assert pack.read_bytes() == b"the bundle's pack"
    assert os.listdir(root / "etc/systemd/system/multi-user.target.wants") == ["edge-retrieval-serve.service"]
    pack.write_text("my pack")
    settings.write_text("my settings")
    for version in "23":
        assert "Kept your" in install(make_bundle(tmp_path / version, version), root).stdout
        assert running(root) == version
    assert install(tmp_path / "3", root, "--rollback").returncode == 0
    assert running(root) == "2"
    assert "no earlier release" in install(tmp_path / "3", root, "--rollback").stderr
    assert (running(root), pack.read_text(), settings.read_text()) == ("2", "my pack", "my settings")


def test_a_damaged_or_failing_update_is_not_switched_to(root, tmp_path):
    damaged = make_bundle(tmp_path / "damaged", "2")
    (damaged / "edge-retrieval").write_text("#!/bin/sh\n")
    for bundle, cause in ((damaged, "is damaged"), (make_bundle(tmp_path / "bad", "3", 1), "self-test failed")):
        done = install(bundle, root)
        assert done.returncode == 2 and cause in done.stderr
        assert running(root) == "1"
        assert os.listdir(root / "opt/edge-retrieval/releases") == ["1-1"]


def test_an_update_cut_off_at_any_step_leaves_a_whole_release_and_can_be_run_again(root, tmp_path):
    update, tools = make_bundle(tmp_path / "two", "2"), tmp_path / "tools"
    tools.mkdir()
    for name in STEPS:
        real = "true" if name == "sync" else shutil.which(name)
        (tools / name).write_text(f'#!/bin/sh\n{CUT_POWER}\n{real} "$@"\n')
        (tools / name).chmod(0o755)
    seen = set()
    for cut in count(1):
        card = shutil.copytree(root, tmp_path / f"card-{cut}", symlinks=True)
        env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "STEP_FILE": f"{card}.steps", "CUT_AT": str(cut)}
        if install(update, card, env=env).returncode == 0:
            break
        seen.add(running(card))
        assert install(update, card, env=env).returncode == 0
        assert running(card) == "2"
    assert seen == {"1", "2"}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(root):
    units = []
    for unit in (root / "opt/edge-retrieval/current/system").glob("*.service"):
        units.append(root / unit.name)
        units[-1].write_text(unit.read_text().replace("=/opt/", f"={root}/opt/"))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True, check=False)
    assert len(units) == 2
    assert done.returncode == 0 and "edge-retrieval" not in done.stderr
