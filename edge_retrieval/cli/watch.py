"""`watch SOURCE`: follow a camera, a video or a folder, and recognise the items of a pack, or else the sky."""

import argparse
import contextlib

from edge_retrieval.cli import watch_items, watch_sky
from edge_retrieval.cli.main import report_error
from edge_retrieval.cli.queries import add_memory_flag
from edge_retrieval.errors import InputError
from edge_retrieval.live.frames import open_frames
from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.memory import Budget


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a camera (0, /dev/video0), a video, a folder or a picture")
    parser.add_argument("--pack", metavar="PACK", help="a pack of items to recognise, or a sky pack from build-sky")
    parser.add_argument("--every-frame", action="store_true", help="drop nothing of a video or folder, and do not wait")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line, as for items it always does")
    add_memory_flag(parser)
    watch_sky.add_arguments(parser)
    watch_items.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    for_items = False
    if args.pack:
        with PackReader(args.pack) as reader:
            for_items = reader.kind != "sky"
    if for_items and (args.lx200, args.stellarium) != (None, None):
        raise InputError(f"{args.pack}: is a pack of photos, and a finder needs the sky; leave out --pack")
    frames = open_frames(
        args.source, Budget(args.memory), colour=for_items, every_frame=args.every_frame, on_unreadable=report_error
    )
    with contextlib.closing(frames):
        return (watch_items if for_items else watch_sky).run(frames, args)
