import shlex
import subprocess

import pytest

from edge_retrieval.cli.main import main
from edge_retrieval.compat.install import install


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("the user's bin")
    install(folder)
    return folder


@pytest.fixture
def call(stand_ins, tmp_path):
    """Run an installed stand-in as a caller does: in the test's folder, and with no environment at all."""

    def run(line):
        name, *args = shlex.split(line)
        return subprocess.run([stand_ins / name, *args], cwd=tmp_path, env={}, capture_output=True, text=True)

    return run


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The same within this process, which is far quicker."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        capsys.readouterr()
        status = main(["compat", "run", *shlex.split(line)])
        return subprocess.CompletedProcess(line, status, *capsys.readouterr())

    return run
