"""`serve [PACK]`: the camera app and the HTTP API."""

import argparse
from pathlib import Path

from edge_retrieval.server.running import serve


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pack", nargs="?", type=Path, metavar="PACK")
    parser.add_argument("--port", type=int, default=8000)


def run(args: argparse.Namespace) -> int:
    serve(args.pack, port=args.port)
    return 0
