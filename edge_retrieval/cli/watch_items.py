"""`watch SOURCE --pack PACK` with a photo pack: a JSON line as each item appears and leaves."""

import argparse
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from edge_retrieval.cli.guide_flags import add_near_flag
from edge_retrieval.cli.main import report_error
from edge_retrieval.errors import InputError, PackError

if TYPE_CHECKING:
    from edge_retrieval.live.frames import Frame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--outlines", action="store_true", help="with a photo pack: also print a line for every frame")
    add_near_flag(parser)


def run(frames: Iterable["Frame"], args: argparse.Namespace) -> int:
    from edge_retrieval.guide.finder import GuideFinder
    from edge_retrieval.live.presence import Presence
    from edge_retrieval.live.tracking import Tracker
    from edge_retrieval.photos.answers import Recognition
    from edge_retrieval.reports.guide import as_json, match_json

    tracker, presence = Tracker(GuideFinder(args.pack, args.memory)), Presence()
    status, when = 0, {}
    for frame in frames:
        when = {"frame": frame.number, "time": round(frame.seconds, 3)}
        try:
            answer = tracker.see(frame.picture, frame.seconds, lambda seen: tracker.finder.find(seen, near=args.near))
        except PackError:
            raise
        except InputError as error:
            report_error(error)
            status = 2
            continue
        appeared, left = presence.update(answer.matches if isinstance(answer, Recognition) else (), frame.seconds)
        for item in left:
            _print("leave", when, {"item": item})
        for match in appeared:
            _print("appear", when, match_json(match))
        if args.outlines:
            _print("frame", when, {"tracked": tracker.tracked, **as_json(answer)})
    for item in presence.items:
        _print("leave", when, {"item": item})
    return status


def _print(event: str, when: dict[str, Any], fields: dict[str, Any]) -> None:
    print(json.dumps({"event": event, **when, **fields}, allow_nan=False), flush=True)
