"""Meade's LX200 commands, as SkySafari and Stellarium Mobile use them. Bytes go in and bytes come out."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from edge_retrieval.compat import angles
from edge_retrieval.compat.pushto.epochs import Clock, precession
from edge_retrieval.compat.pushto.finder import Finder
from edge_retrieval.errors import InputError
from edge_retrieval.native import F64_1D, F64_2D
from edge_retrieval.sky import sphere

Epoch = Literal["auto", "jnow", "j2000"]

ACK = "\x06"
LONGEST_COMMAND = 40
# Within a command a colon is followed by a digit, so any other colon starts afresh after noise.
COMMAND = re.compile(rf"{ACK}|:([A-Za-z](?:[^#:{ACK}]|:(?=\d)){{0,{LONGEST_COMMAND}}})#")
# The app is told that a GoTo has ended when the telescope has been pushed this close: inside a low-power eyepiece.
ARRIVED_DEG = 0.25
FIXED_REPLIES = {
    "GW": "AT1",
    "GVP": "edge-retrieval#",
    "GVN": "01.0#",
    "GVD": "Jan 01 2026#",
    "GVT": "00:00:00#",
    "Gc": "24#",
}
# The letter after S or G for latitude, longitude and the offset from UTC, and what each reads until it is set.
SITE = {"t": "+00*00", "g": "000*00", "G": "+00.0"}
RA = re.compile(r"(\d\d?):([0-5]\d(?:\.\d+)?)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
# Meade's degree sign is the byte 0xDF.
DEC = re.compile(r"[+-]?(\d\d?)[*:\xdf\xb0]([0-5]\d)(?:[:']([0-5]\d(?:\.\d+)?))?", re.ASCII)


@dataclass
class Mount:
    """What outlives a connection, since SkySafari opens one for every command."""

    finder: Finder
    epoch: Epoch = "auto"
    # The last Sr and Sd, in degrees, by their letter.
    target: dict[str, float] = field(default_factory=dict)
    # The J2000 vector of a GoTo that is under way.
    destination: F64_1D | None = None
    site: dict[str, str] = field(default_factory=SITE.copy)
    clock: Clock = field(default_factory=Clock)


class Lx200Session:
    """One connection."""

    def __init__(self, mount: Mount) -> None:
        self._mount = mount
        self._unfinished = ""
        self._in_j2000 = mount.epoch == "j2000"
        # Its own target goes before the shared one, which another app may set at any moment. NaN marks a refused part.
        self._target: dict[str, float] = {}

    def receive(self, data: bytes) -> bytes:
        text, end, replies = self._unfinished + data.decode("latin-1"), 0, []
        for command in COMMAND.finditer(text):
            replies.append(self._reply(command[1] or ACK))
            end = command.end()
        self._unfinished = text[end:][-LONGEST_COMMAND - 2 :]
        return "".join(replies).encode("latin-1")

    def _reply(self, command: str) -> str:
        mount, name, value = self._mount, command[:2], command[2:].strip()
        match name:
            case "\x06":
                # Of the two apps only Stellarium Mobile starts so, and it reads positions as J2000.
                self._in_j2000 = mount.epoch != "jnow"
                return "A"
            case "GR":
                return f"{angles.hours(self._position()[0])}#"
            case "GD":
                return angles.degrees(self._position()[1], marks="*'") + "#"
            case "Sr" | "Sd":
                return self._set_target(name[1], value)
            case "MS":
                mount.destination = self._target_direction()
                return "1No target#" if mount.destination is None else "0"
            case "CM":
                return self._sync()
            case "D":
                return "\x7f#" if self._is_under_way() else "#"
            case "Q":
                mount.destination = None
                return ""
            case "St" | "Sg" | "SG":
                mount.site[name[1]] = value if name == "SG" else value.replace(":", "*", 1)
                return "1"
            case "Gt" | "Gg" | "GG":
                return f"{mount.site[name[1]]}#"
            case "Sw":
                return "1"
            case "SL":
                return "1" if mount.clock.set_time(value) else "0"
            case "SC":
                # SkySafari waits for both texts.
                return f"1Updating Planetary Data#{' ' * 32}#" if mount.clock.set_date(value) else "0"
            case "GL":
                return f"{mount.clock.local_time():%H:%M:%S}#"
            case "GC":
                return f"{mount.clock.local_time():%m/%d/%y}#"
        return FIXED_REPLIES.get(command, "")

    def _from_j2000(self) -> F64_2D:
        return np.eye(3) if self._in_j2000 else precession(self._mount.clock.epoch())

    def _position(self) -> tuple[float, float]:
        """The protocol cannot say "unknown". Until the first solve it is 0, 0."""
        if (pointing := self._mount.finder.pointing()) is None:
            return 0.0, 0.0
        ra, dec = sphere.ra_dec(self._from_j2000() @ pointing)
        return float(ra), float(dec)

    def _set_target(self, letter: str, text: str) -> str:
        parts = (RA if letter == "r" else DEC).fullmatch(text)
        size = sum(float(part) / 60**place for place, part in enumerate(parts.groups("0"))) if parts else math.inf
        if size >= 24 if letter == "r" else size > 90:
            self._target[letter] = math.nan
            return "0"
        per_unit = 15 if letter == "r" else -1 if text.startswith("-") else 1
        self._target[letter] = self._mount.target[letter] = size * per_unit
        return "1"

    def _target_direction(self) -> F64_1D | None:
        target = self._mount.target | self._target
        ra, dec = target.get("r", math.nan), target.get("d", math.nan)
        return None if math.isnan(ra + dec) else self._from_j2000().T @ sphere.unit_vectors(ra, dec)

    def _sync(self) -> str:
        if (direction := self._target_direction()) is None:
            return "Not aligned: no target#"
        try:
            self._mount.finder.sync(direction)
        except InputError as error:
            return f"Not aligned: {error}#"
        return "Coordinates matched#"

    def _is_under_way(self) -> bool:
        mount, pointing = self._mount, self._mount.finder.pointing()
        if mount.destination is not None and pointing is not None:
            has_arrived = math.degrees(sphere.separation(pointing, mount.destination)) < ARRIVED_DEG
            mount.destination = None if has_arrived else mount.destination
        return mount.destination is not None
