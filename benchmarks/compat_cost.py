"""What a call through the stand-ins costs beside `edge-retrieval solve`, as whole processes on one core."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import Command, median_seconds

PICTURES = ("tracker-tetra-01.tiff", "finder-skysolve-02.jpg", "scope-als-01.fits", "phone-iphone-01.jpg")
# Ekos, Siril, eFinder and N.I.N.A. turn off at least the copy of the picture and the tables.
AS_CALLERS_DO = ["--no-plots", "--new-fits", "none", "--match", "none", "--corr", "none", "--rdls", "none"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="*", default=PICTURES, help="names in data/sky/images")
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    program = Path(sys.executable).with_name("edge-retrieval")
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run([program, "compat", "install", folder], check=True, stdout=subprocess.DEVNULL)
        for name in args.pictures:
            picture = args.shared / "data/sky/images" / name
            solve_field: Command = [folder / "solve-field", "-O", "-D", folder, "-o", "out", picture]
            commands: dict[str, Command] = {
                "solve": [program, "solve", picture],
                "solve-field as callers run it": [*solve_field, *AS_CALLERS_DO],
                "solve-field with every file": solve_field,
                "astap": [folder / "astap", "-f", picture, "-o", folder / "astap-out"],
                "wcsinfo": [folder / "wcsinfo", folder / "out.wcs"],
            }
            print(name)
            seconds = median_seconds(list(commands.values()), args.rounds)
            for label, taken in zip(commands, seconds, strict=True):
                print(f"  {label:30} {taken * 1000:4.0f} ms  {taken / seconds[0]:.2f} x")


if __name__ == "__main__":
    main()
