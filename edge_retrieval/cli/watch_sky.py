"""`watch SOURCE --lx200 PORT`: solve each frame, and tell a planetarium app where the telescope points."""

import argparse
import contextlib
import json
import math
import sys
import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from edge_retrieval.answers import NoMatch
from edge_retrieval.cli.main import report_error
from edge_retrieval.cli.queries import port_number, positive_number
from edge_retrieval.errors import BudgetError, InputError, PackError, one_line
from edge_retrieval.live.frames import Frame

if TYPE_CHECKING:
    from edge_retrieval.compat.pushto.finder import Finder, Place
    from edge_retrieval.compat.pushto.listening import Listener
    from edge_retrieval.sky.solution import Solution

# Frames blur while the telescope is pushed. Longer solves more of the hard ones, and delays the next sharp one.
FRAME_SECONDS = 2.0
# A camera's frames are reported to people, and so to a service's log, about this often.
TEXT_SECONDS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    finder = parser.add_argument_group("a push-to finder")
    finder.add_argument(
        "--lx200", type=port_number, metavar="PORT", help="serve SkySafari and Stellarium Mobile (4030)"
    )
    finder.add_argument(
        "--stellarium", type=port_number, metavar="PORT", help="serve Stellarium on the desktop (10001)"
    )
    finder.add_argument("--lan", action="store_true", help="serve other devices too: anyone on the network")
    finder.add_argument(
        "--epoch", type=str.lower, choices=("auto", "jnow", "j2000"), default="auto", help="of LX200 positions"
    )
    finder.add_argument("--eyepiece", type=_place, metavar="X,Y", help="start aligned, as an earlier Sync printed")
    finder.add_argument(
        "--timeout", type=positive_number, default=FRAME_SECONDS, metavar="SECONDS", help="for a frame (%(default)g)"
    )


def run(frames: Iterable[Frame], args: argparse.Namespace) -> int:
    from edge_retrieval.compat.pushto.finder import CENTRE, Finder
    from edge_retrieval.sky.solver import Solver

    finder = Finder(args.eyepiece or CENTRE, on_sync=_announce_sync)
    solver = Solver(args.pack, args.memory)
    is_serving = (args.lx200, args.stellarium) != (None, None)
    last_news = None
    with _listener(finder, args) if is_serving else contextlib.nullcontext():
        for frame in frames:
            started = time.perf_counter()
            try:
                answer = solver.solve(frame.picture, timeout=args.timeout, previous=finder.last_solution)
            except (PackError, BudgetError):
                raise
            except InputError as error:
                # The capture program has deleted or overwritten the file since it was whole.
                report_error(error)
                continue
            finder.see(answer)
            news = (frame.picture.name, bool(answer), frame.seconds // TEXT_SECONDS)
            if args.json or args.every_frame or news != last_news:
                print(_line(frame, answer, finder, time.perf_counter() - started, args.json), flush=True)
            last_news = news
        if is_serving:
            _note("The video has ended. Its last position is served until Ctrl-C.")
            threading.Event().wait()
    return 0 if finder.last_solution else 1


def _listener(finder: "Finder", args: argparse.Namespace) -> "Listener":
    from edge_retrieval.compat.pushto import listening
    from edge_retrieval.compat.pushto.lx200 import Mount

    offered = [("LX200", args.lx200, listening.lx200), ("Stellarium", args.stellarium, listening.stellarium)]
    bound = [(name, listening.bind(port, args.lan), protocol) for name, port, protocol in offered if port is not None]
    for name, port, _ in bound:
        reach = "every network of this device" if args.lan else "this device only; --lan lets a phone connect"
        _note("{} on {}:{} ({})".format(name, *port.getsockname(), reach))
    return listening.Listener(Mount(finder, args.epoch), {port: protocol for _, port, protocol in bound})


def _line(frame: Frame, answer: "Solution | NoMatch", finder: "Finder", seconds: float, as_json: bool) -> str:
    from edge_retrieval.reports import sky as report
    from edge_retrieval.sky.sphere import degrees_text, hours_text, ra_dec

    facts: dict[str, Any] = {"image": frame.picture.name, "frame": frame.number}
    if isinstance(answer, NoMatch) or (pointing := finder.pointing()) is None:
        text = report.as_text(answer)
    else:
        ra, dec = map(float, ra_dec(pointing))
        facts |= {"eyepiece_ra": round(ra, 7) % 360, "eyepiece_dec": round(dec, 7)}
        text = f"RA {hours_text(ra)}, Dec {degrees_text(dec)}, from {answer.stars_matched} stars"
    if as_json:
        return json.dumps({**facts, **report.as_json(answer), "seconds": round(seconds, 5)}, allow_nan=False)
    return one_line(f"frame {frame.number}: {text} ({seconds * 1000:.0f} ms)")


def _announce_sync(eyepiece: "Place") -> None:
    _note("Aligned with the eyepiece. To start so next time: --eyepiece {:.5f},{:.5f}".format(*eyepiece))


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _place(text: str) -> "Place":
    try:
        across, down = map(float, text.split(","))
    except ValueError:
        across = down = math.nan
    if not (0 <= across <= 1 and 0 <= down <= 1):
        raise argparse.ArgumentTypeError(f"{text!r} is not two shares of the frame, such as 0.5,0.5 for its centre")
    return across, down
