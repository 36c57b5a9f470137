"""What `solve`, `find` and `locate` share: their flags, and the loop that answers one image at a time."""

import argparse
import json
import math
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from edge_retrieval.cli.main import report_error
from edge_retrieval.errors import InputError, one_line

Answer = TypeVar("Answer")


def positive_number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return value


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; they run from 1 to 65535, and 0 takes a free one")
    return int(text)


def add_memory_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--memory", type=positive_number, metavar="MB", help="never take more memory than this")


def add_query_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--annotate", type=Path, metavar="DIR", help="draw each answer on a copy of its picture")
    add_memory_flag(parser)


class OutputNames:
    """Names for the files that a run writes about its images. None is one of the images, and none is used twice."""

    def __init__(self, images: Sequence[str]) -> None:
        self._taken = {os.path.realpath(image) for image in images}

    def claim(self, folder: Path, image: str, suffix: str) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        stem, number = Path(image).stem, 1
        while os.path.realpath(path := folder / f"{stem}{f'-{number}' * (number > 1)}{suffix}") in self._taken:
            number += 1
        self._taken.add(os.path.realpath(path))
        return path


def answer_each(
    args: argparse.Namespace,
    ask: Callable[[str], Answer],
    as_json: Callable[[Answer], dict[str, Any]],
    as_text: Callable[[Answer], str],
    save: Callable[[str, Any], None] | None = None,
) -> int:
    """Print an answer for each of `args.images`, and return the exit status.

    An answer is false when it is no match. `as_json` gives every field but `image` and `seconds`.
    `save` writes a found answer's files, off the clock.
    """
    status = 0
    for image in args.images:
        started = time.perf_counter()
        try:
            answer: Answer | InputError = ask(image)
        except InputError as error:
            # The traceback would keep the picture's pixels alive through the next image.
            answer = InputError(str(error))
        seconds = time.perf_counter() - started
        timing = {"seconds": round(seconds, 5)}
        if isinstance(answer, InputError):
            report_error(answer)
            status = 2
            if args.json:
                print(json.dumps({"image": image, "found": False, "error": str(answer), **timing}), flush=True)
            continue
        if not answer:
            status = max(status, 1)
        elif save:
            try:
                save(image, answer)
            except (InputError, OSError) as error:
                report_error(error)
                status = 2
        if args.json:
            print(json.dumps({"image": image, **as_json(answer), **timing}, allow_nan=False), flush=True)
        else:
            first, *rest = map(one_line, as_text(answer).split("\n"))
            print(f"{one_line(image)}: {first} ({seconds * 1000:.0f} ms)", *rest, sep="\n", flush=True)
    return status
