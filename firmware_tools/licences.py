"""Gather the licence of everything in a bundle."""

import email
import re
import shutil
from pathlib import Path

from edge_retrieval.errors import InputError
from firmware_tools.machines import NativeMachine

LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice|authors|credits", re.IGNORECASE)
# The system libraries whose Debian package is not named after them.
PACKAGE_OF = {"libz": "zlib1g", "libcrypto": "libssl*", "libgcc_s": "libgcc-s1", "libpython": "python3"}
# Present where the bundle is made, but not in it. PyInstaller is: its loader is the program's file.
BUILD_ONLY = {"altgraph", "pyinstaller-hooks-contrib", "setuptools", "packaging"}


def gather_licences(machine: NativeMachine, packages: Path, bundle: Path) -> None:
    """Write `licences/NAME/` for each wheel and system library."""
    target = bundle / "licences"
    for info in sorted(packages.glob("*.dist-info")):
        metadata = email.message_from_string((info / "METADATA").read_text())
        if metadata["Name"].lower().replace("_", "-") in BUILD_ONLY:
            continue
        installed = [packages / line.split(",")[0] for line in (info / "RECORD").read_text().splitlines()]
        texts = [path for path in installed if LICENCE_FILE.search(path.name) and path.suffix not in (".py", ".pyc")]
        # A wheel without a licence file states its licence in its metadata.
        for text in texts or [info / "METADATA"]:
            inside = text.relative_to(info if text.is_relative_to(info) else packages)
            _copy(text, target / f"{metadata['Name']}-{metadata['Version']}" / "-".join(inside.parts))
    for library in sorted((bundle / "_internal").glob("lib*.so*")):
        # PyInstaller links the wheels' own libraries here; their wheels' licences cover them.
        if not library.is_symlink():
            name = re.sub(r"(?<=python).*|\.so.*", "", library.name)
            _copy(_system_copyright(machine.root, name), target / name / "copyright")


def _system_copyright(root: Path, library: str) -> Path:
    found = sorted((root / "usr/share/doc").glob(f"{PACKAGE_OF.get(library, f'{library}*')}/copyright"))
    if not found:
        raise InputError(f"found no licence for {library} in {root / 'usr/share/doc'}; build the bundle on Debian")
    return found[0]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
