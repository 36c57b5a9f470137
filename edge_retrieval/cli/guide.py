"""`guide PACK [SOURCE…]`: change a pack's guide, or write it out for a spreadsheet."""

import argparse
from pathlib import Path

from edge_retrieval.errors import InputError, one_line
from edge_retrieval.guide.editing import update_guide
from edge_retrieval.guide.files import GUIDE_FILE, LABELS_FILE, find_files, guide_csv, labels_csv
from edge_retrieval.guide.stored import Guide
from edge_retrieval.photos.pack import KIND, PhotoPack
from edge_retrieval.reports.guide import counted, summary_text
from edge_retrieval.storage.container import PackReader


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pack", metavar="PACK")
    source_help = f"a folder with {GUIDE_FILE}, {LABELS_FILE} or both; or a guide file under any name"
    parser.add_argument("source", nargs="?", type=Path, metavar="SOURCE", help=source_help)
    parser.add_argument("--labels", type=Path, metavar="FILE", help="a labels file under any name")
    parser.add_argument("--replace", action="store_true", help="drop the text and labels that the files do not have")
    parser.add_argument("--forget-gps", action="store_true", help="drop the positions that --gps took from pictures")
    parser.add_argument("--export", type=Path, metavar="DIR", help="write the pack's guide as the two files")


def run(args: argparse.Namespace) -> int:
    guide, labels = _files(args.source)
    labels = args.labels or labels
    changing = guide or labels or args.forget_gps
    if args.replace and not (guide or labels):
        raise InputError("--replace needs a guide or labels file")
    if args.export and changing:
        raise InputError("--export writes the guide as it is; change it in a separate command")
    if changing:
        change = update_guide(args.pack, guide, labels, replace=args.replace, forget_gps=args.forget_gps)
        print(f"Changed {counted(change.changed, 'item')}.")
        if change.unmentioned:
            print(f"Kept what the files do not mention, for {counted(change.unmentioned, 'item')}; --replace drops it.")
    with PackReader(args.pack, KIND) as reader:
        items, entries = PhotoPack(reader).items, Guide(reader).entries()
    if args.export:
        _export(args.export, {GUIDE_FILE: guide_csv(items, entries), LABELS_FILE: labels_csv(entries)})
    print(f"{one_line(args.pack)}: {counted(len(items), 'item')}; {summary_text(entries)}")
    return 0


def _files(source: Path | None) -> tuple[Path | None, Path | None]:
    if source and source.is_dir():
        if not any(found := find_files(source)):
            raise InputError(f"{source}: has neither {GUIDE_FILE} nor {LABELS_FILE}")
        return found
    return (None, source) if source and source.name.lower() == LABELS_FILE else (source, None)


def _export(folder: Path, contents: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if existing := next(filter(None, find_files(folder)), None):
        raise InputError(f"{existing}: exists, and will not be replaced; export into another folder")
    for name, content in contents.items():
        (folder / name).write_bytes(content)
        print(f"Wrote {one_line(folder / name)}")
