import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real pictures beside the checkout. A test that asks for it is skipped where it is missing."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real pictures in ../shared are not here")
    return SHARED


@pytest.fixture(scope="session")
def cli():
    """Run the program in a process of its own, as a user does."""

    def run(*args, **options):
        command = [sys.executable, "-m", "edge_retrieval", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False, **options)

    return run


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The default sky pack is built once a run, and the user's own is never touched."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("EDGE_RETRIEVAL_SKY_PACK", raising=False)
        yield
