"""Build the wheel on a build machine, and install it there beside the locked versions of its dependencies."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from firmware_tools.machines import NativeMachine

REPOSITORY = Path(__file__).resolve().parents[1]
LOCK = REPOSITORY / "requirements.lock"
SOURCES = ("edge_retrieval", "models", "pyproject.toml", "setup.py", "README.md", "LICENSE")


class Environment:
    """A virtual environment on the build machine. This machine's pip fills it, so the other needs no network."""

    def __init__(self, machine: NativeMachine, name: str, requirements: list[str]) -> None:
        folder = machine.work / name
        self.python = folder / "bin/python"
        self.packages = folder / f"lib/python{machine.python_version}/site-packages"
        shutil.rmtree(folder, ignore_errors=True)
        machine.run(machine.python, "-m", "venv", "--without-pip", folder)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", "--only-binary=:all:"]
        place = [f"--constraint={LOCK}", f"--target={self.packages}", *machine.pip_flags()]
        subprocess.run([*pip, *place, *requirements], check=True, stdout=sys.stderr)


def build_wheel(machine: NativeMachine) -> Path:
    source, output = machine.work / "source", machine.work / "wheel"
    _copy_sources(source)
    shutil.rmtree(output, ignore_errors=True)
    requirements = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["build-system"]["requires"]
    tools = Environment(machine, "compiler", requirements)
    backend = "import sys, setuptools.build_meta as b; b.build_wheel(sys.argv[1], {'--global-option': '--quiet'})"
    machine.run(tools.python, "-c", backend, output, cwd=source)
    return next(output.glob("*.whl"))


def _copy_sources(source: Path) -> None:
    """Of the last build, only the compiled kernels are kept: those whose source is unchanged are reused."""
    for old in list(source.rglob("*")):
        if old.is_file() and old.suffix != ".so":
            old.unlink()
    for name in SOURCES:
        if (REPOSITORY / name).is_dir():
            left_out = shutil.ignore_patterns("*.so", "__pycache__", ".*")
            shutil.copytree(REPOSITORY / name, source / name, ignore=left_out, dirs_exist_ok=True)
        else:
            shutil.copy2(REPOSITORY / name, source)
