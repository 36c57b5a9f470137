"""`compat install DIR`: stand-ins for solve-field and ASTAP. They call `compat run`."""

import argparse
import gc
from pathlib import Path

from edge_retrieval.compat.programs import PROGRAMS, run_program


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    install = actions.add_parser("install", help=f"put {', '.join(PROGRAMS)} into a folder", allow_abbrev=False)
    install.add_argument("folder", type=Path, metavar="DIR")
    install.add_argument("--pack", metavar="PACK", help="a sky pack from build-sky, in place of the default one")
    program = actions.add_parser("run", help="run one of them without installing it", allow_abbrev=False)
    program.add_argument("program", choices=PROGRAMS, metavar="PROGRAM", help=", ".join(PROGRAMS))
    program.add_argument("arguments", nargs=argparse.REMAINDER, metavar="...", help="its own flags and files")


def run(args: argparse.Namespace) -> int:
    if args.action == "run":
        return _run_briefly(args.program, args.arguments)
    from edge_retrieval.compat.install import advice, install

    install(args.folder, args.pack)
    print(advice(args.folder.absolute()))
    return 0


def _run_briefly(program: str, arguments: list[str]) -> int:
    """A stand-in imports its libraries late, and the collector would spend a tenth of its short life on them."""
    gc.disable()
    try:
        return run_program(program, arguments)
    finally:
        gc.freeze()
        gc.enable()
