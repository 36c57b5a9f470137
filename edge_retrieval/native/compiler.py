"""Compile the kernel files that are out of date: `python -m edge_retrieval.native.compiler [PART_OF_NAME...]`."""

import argparse
import ast
import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np

from edge_retrieval.native import TARGETS, best_target, extension_name
from edge_retrieval.storage.memory import physical_bytes

NATIVE = Path(__file__).resolve().parent
ROOT = NATIVE.parents[1]
# What one compiling process may need. A Zero 2 W has four cores, but memory for one.
BYTES_PER_JOB = 600 << 20


@dataclass(frozen=True)
class Extension:
    """One kernel file, compiled for one processor."""

    source: Path
    target: str

    @property
    def module(self) -> str:
        return ".".join(self.source.relative_to(ROOT).with_suffix("").parts)

    @property
    def name(self) -> str:
        return extension_name(self.module, self.target)

    def path(self, folder: Path) -> Path:
        return folder / (self.name + EXTENSION_SUFFIXES[0])

    @property
    def stamp(self) -> str:
        """A digest of the code that goes into the library, which carries it as the name of a function."""
        inputs = sorted({NATIVE / "__init__.py", NATIVE / "pycc.py", *_sources(self.source)})
        code = "".join(ast.dump(ast.parse(path.read_text())) for path in inputs)
        return f"source_{hashlib.sha256(code.encode()).hexdigest()[:24]}"

    def is_stale(self, folder: Path) -> bool:
        return not self.path(folder).exists() or self.stamp.encode() not in self.path(folder).read_bytes()


def _sources(source: Path) -> set[Path]:
    """A kernel file and those that it imports, whose code is compiled into it."""
    names = re.findall(r"^from (edge_retrieval[\w.]+_kernels) import", source.read_text(), re.MULTILINE)
    return {source}.union(*(_sources(ROOT / f"{name.replace('.', '/')}.py") for name in names))


def extensions() -> list[Extension]:
    largest_first = sorted(NATIVE.parent.rglob("*_kernels.py"), key=lambda source: -source.stat().st_size)
    return [Extension(source, target) for source in largest_first for target in TARGETS]


def compile_stale(wanted: list[Extension], folder: Path = NATIVE) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(max(1, min(os.cpu_count() or 1, physical_bytes() // BYTES_PER_JOB))) as pool:
        list(pool.map(lambda each: _compile(each, folder), [each for each in wanted if each.is_stale(folder)]))


def _compile(extension: Extension, folder: Path) -> None:
    print(f"compiling {extension.module} for {extension.target}", file=sys.stderr, flush=True)
    environment = os.environ | {
        # numba reads these once, on import. Without them it would vectorise for the processor that it runs on.
        "NUMBA_CPU_NAME": extension.target,
        "NUMBA_CPU_FEATURES": "",
        # They reach only numba's own C glue, where optimising costs seconds a file and gains nothing.
        "CFLAGS": "-O0 -g0 -w -ffunction-sections -fdata-sections",
        "CXXFLAGS": "-O1 -g0 -w",
        # Debian's python3-numpy puts its older headers among Python's, which numba would search first.
        "CPPFLAGS": shlex.quote(f"-I{np.get_include()}"),
        # Nine tenths of that glue is never called.
        "LDFLAGS": "-s -Wl,--gc-sections",
    }
    # Linked aside and renamed, so that a running program never loads half a library.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        linked = extension.path(Path(scratch).resolve())
        arguments = [extension.module, extension.target, extension.stamp, str(linked)]
        command = [sys.executable, "-m", "edge_retrieval.native.pycc", *arguments]
        subprocess.run(command, env=environment, cwd=ROOT, check=True)
        linked.replace(extension.path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the files whose module name contains one of these")
    parser.add_argument("--all-targets", action="store_true", help="also for processors other than this one")
    args = parser.parse_args()
    wanted = [each for each in extensions() if args.all_targets or each.target == best_target()]
    compile_stale([each for each in wanted if any(name in each.module for name in args.names or [""])])


if __name__ == "__main__":
    main()
