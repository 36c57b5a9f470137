"""`build-sky`: the default sky pack ahead of its first use, a small one for a finder, or a deep one."""

import argparse
import json
from pathlib import Path

from edge_retrieval.cli.solve import flag_type
from edge_retrieval.errors import InputError, one_line
from edge_retrieval.sky.building import DEFAULT_FOV_DEG, build_default_pack, build_sky_pack
from edge_retrieval.sky.hints import parse_fov
from edge_retrieval.sky.pack import KIND, default_pack_path, describe
from edge_retrieval.sky.star_tables import read_catalogue_table
from edge_retrieval.storage.container import PackReader
from edge_retrieval.storage.memory import Budget


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="PACK", help="without it, the default pack is built in the cache")
    parser.add_argument("--fov", type=flag_type(parse_fov), metavar="LOW:HIGH", help="the fields to serve, in degrees")
    parser.add_argument("--stars", metavar="TABLE", help="your own CSV or FITS table of ra, dec and mag")
    parser.add_argument("--json", action="store_true", help="print a JSON object")


def run(args: argparse.Namespace) -> int:
    if args.output is None:
        if args.fov or args.stars:
            raise InputError("name the new pack with -o PACK")
        build_default_pack(Budget())
    elif args.stars is None:
        build_sky_pack(args.output, args.fov or DEFAULT_FOV_DEG, show_progress=True)
    elif args.fov is None:
        raise InputError("say which fields the pack is for, as --fov 0.2:2")
    else:
        build_sky_pack(args.output, args.fov, read_catalogue_table(args.stars), Path(args.stars).name, True)
    path = args.output or str(default_pack_path())
    with PackReader(path, KIND) as reader:
        facts = describe(reader)
    if args.json:
        print(json.dumps({"pack": path, "bytes": reader.size, **facts}))
    else:
        print(f"{one_line(path)}: {facts['stars']:,} stars, {facts['quads']:,} quads, {reader.size / 1e6:.1f} MB")
    return 0
