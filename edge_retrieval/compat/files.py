"""Output files, which a caller may read at any moment and so must never find half written."""

import contextlib
import os
import stat
from collections.abc import Iterable

from edge_retrieval.errors import InputError


def write_whole(path: str, chunks: Iterable[bytes], mode: int = 0o666, durable: bool = False) -> None:
    """Replace a file in one step, keeping its owner and permissions. A link stays a link, and a device a device.

    `durable` also survives a power cut, at the cost of waiting for the disk.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:
                device.writelines(chunks)
        else:
            _replace(os.path.realpath(path), chunks, mode, durable)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None


def _replace(target: str, chunks: Iterable[bytes], mode: int, durable: bool) -> None:
    partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            # There may be no old file, and a memory card has neither owners nor permissions.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                old = os.stat(target)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            file.writelines(chunks)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        remove(partial)


def remove(path: str) -> None:
    """Delete a file, or a link to one, if it is there. Scripts also name /dev/null and /dev/stdout as outputs."""
    if os.path.isfile(path) and os.path.dirname(os.path.abspath(path)) != "/dev":
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def same_file(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:
        return False
