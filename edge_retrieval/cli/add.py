"""`add PACK FOLDER`"""

import argparse

from edge_retrieval.cli.build import add_writing_flags, print_report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pack", metavar="PACK")
    parser.add_argument("folder", metavar="FOLDER", help="laid out as for build")
    add_writing_flags(parser)


def run(args: argparse.Namespace) -> int:
    from edge_retrieval.photos.editing import add

    return print_report(add(args.pack, args.folder, memory_mb=args.memory, progress=True), args)
