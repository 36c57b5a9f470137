"""Which pictures a folder holds, and which item each of them shows."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from edge_retrieval.errors import InputError

# What file managers and archivers leave behind, and the guide's own files. Hidden files are passed over too.
NOT_PICTURES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "guide.csv", "labels.csv"}
# Packs, and what cameras and photo apps keep beside a picture.
OTHER_SUFFIXES = (".pack", ".aae", ".xmp", ".thm", ".lrv")


@dataclass(frozen=True, order=True)
class ReferenceFile:
    item: str
    name: str  # its path within the folder, as "town-hall/north.jpg"
    path: str


def plain_name(name: str) -> str:
    """One spelling of a name, whether it comes from macOS, another system, or a disk in another encoding."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def unused_name(name: str, taken: set[str]) -> str:
    """A new picture under an old name is a further view: "poster (2).jpg"."""
    path, number = PurePosixPath(name), 1
    while name in taken:
        number += 1
        name = str(path.with_stem(f"{path.stem} ({number})"))
    return name


def list_pictures(folder: str | os.PathLike[str]) -> tuple[list[ReferenceFile], list[str]]:
    """The files in order of item and name, and a line for each sub-folder that could not be listed."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: {'is not a folder' if os.path.exists(folder) else 'No such file or directory'}")
    faults: list[str] = []
    files = [
        ReferenceFile(parts[0] if len(parts) > 1 else PurePosixPath(parts[0]).stem, "/".join(parts), path)
        for parts, path in _walk(os.fspath(folder), (), frozenset(), faults)
    ]
    if not files:
        raise InputError(faults[0] if faults else f"{folder}: holds no pictures")
    return sorted(files), faults


def _walk(
    folder: str, parts: tuple[str, ...], above: frozenset[Path], faults: list[str]
) -> Iterator[tuple[tuple[str, ...], str]]:
    real = Path(folder).resolve()
    if real in above:
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        faults.append(f"{folder}: {error.strerror}")
        return
    for entry in entries:
        lowered = entry.name.lower()
        if lowered.startswith(".") or lowered in NOT_PICTURES:
            continue
        if os.path.isdir(entry.path):
            yield from _walk(entry.path, (*parts, plain_name(entry.name)), above | {real}, faults)
        elif not lowered.endswith(OTHER_SUFFIXES):
            yield (*parts, plain_name(entry.name)), entry.path
