"""Build the wheel on a build machine, and install it there beside the locked versions of its dependencies."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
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
        sources = [f"--constraint={LOCK}", f"--find-links={machine.work}", *machine.pip_flags()]
        subprocess.run([*pip, *sources, f"--target={self.packages}", *requirements], check=True, stdout=sys.stderr)


def build_wheel(machine: NativeMachine) -> Path:
    source, output = machine.work / "source", machine.work / "wheel"
    _copy_sources(source)
    shutil.rmtree(output, ignore_errors=True)
    _run_backend(machine, Environment(machine, "compiler", _build_requirements(source)), source, output)
    return next(output.glob("*.whl"))


def build_missing_dependencies(machine: NativeMachine) -> None:
    """fitsio publishes no wheel for aarch64, so one is built from its source, once, where `Environment` looks."""
    (version,) = re.findall(r"^fitsio==(\S+)", LOCK.read_text(), re.MULTILINE)
    if machine.arch != "aarch64" or any(machine.work.glob(f"fitsio-{version}-*.whl")):
        return
    with tempfile.TemporaryDirectory(dir=machine.work) as scratch:
        download = ["download", "--quiet", "--no-deps", "--no-binary=fitsio", f"--dest={scratch}", f"fitsio=={version}"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True, stdout=sys.stderr)
        subprocess.run(["tar", "--no-same-owner", "-xf", f"fitsio-{version}.tar.gz"], cwd=scratch, check=True)
        source = Path(scratch, f"fitsio-{version}")
        _run_backend(machine, Environment(machine, "compiler", _build_requirements(source)), source, machine.work)


def _build_requirements(source: Path) -> list[str]:
    return tomllib.loads((source / "pyproject.toml").read_text())["build-system"]["requires"]


def _run_backend(machine: NativeMachine, tools: Environment, source: Path, output: Path) -> None:
    backend = "import sys, setuptools.build_meta as b; b.build_wheel(sys.argv[1], {'--global-option': '--quiet'})"
    machine.run("env", f"MAKEFLAGS=-s -j{os.cpu_count()}", tools.python, "-c", backend, output, cwd=source)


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
