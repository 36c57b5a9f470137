"""`find PACK IMAGE...`"""

import argparse

from edge_retrieval.cli import find_all
from edge_retrieval.cli.guide_flags import add_near_flag
from edge_retrieval.cli.main import report_error
from edge_retrieval.cli.queries import OutputNames, add_query_arguments, answer_each
from edge_retrieval.guide.finder import GuideFinder
from edge_retrieval.images import open_picture
from edge_retrieval.photos.answers import Recognition
from edge_retrieval.reports import guide as report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pack", metavar="PACK")
    add_query_arguments(parser)
    parser.add_argument("--prefer", action="append", default=[], metavar="ITEM", help="check this item first")
    add_near_flag(parser)
    find_all.add_search_flags(parser)
    parser.add_argument("--model", metavar="FILE", help="the ONNX network that the pack was built with")
    effort = parser.add_mutually_exclusive_group()
    effort.add_argument("--quick", action="store_true", help="make only the first, cheap pass")
    effort.add_argument("--thorough", action="store_true", help="make every pass, even when something is found")


def run(args: argparse.Namespace) -> int:
    finder, names = GuideFinder(args.pack, args.memory, args.model), OutputNames(args.images)
    if args.all:
        return find_all.run(args, finder)
    if finder.fallbacks.notice:
        report_error(finder.fallbacks.notice)

    def save(image: str, answer: Recognition) -> None:
        from edge_retrieval.photos.annotate import save_annotated

        save_annotated(open_picture(image, finder.budget), answer, names.claim(args.annotate, image, ".annotated.jpg"))

    return answer_each(
        args,
        lambda image: finder.find(
            image, args.prefer, near=args.near, quick=args.quick, thorough=args.thorough, region=args.region
        ),
        report.as_json,
        report.as_text,
        save if args.annotate else None,
    )
