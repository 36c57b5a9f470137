"""The few EXIF facts that the engines use."""

import math
import struct
from typing import Any

ORIENTATION = 0x0112
CAMERA_TAGS = 0x8769
GPS_TAGS = 0x8825
# What Pillow raises on a mangled block. Editors mangle them often, and the pixels are still good.
MANGLED = (SyntaxError, ValueError, TypeError, OSError, struct.error)


def parse_exif(block: bytes | None) -> Any:
    """Pillow's Exif, or None."""
    if not block:
        return None
    from PIL import Image

    exif = Image.Exif()
    try:
        exif.load(block)
    except MANGLED:
        return None
    return exif


def orientation(exif: Any) -> int:
    value = exif.get(ORIENTATION) if exif else None
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def camera_tags(exif: Any) -> dict[int, Any]:
    try:
        return {**exif, **exif.get_ifd(CAMERA_TAGS)} if exif else {}
    except MANGLED:
        return {}


def gps_position(exif: Any) -> tuple[float, float] | None:
    """Latitude and longitude in degrees, north and east positive."""
    try:
        tags = exif.get_ifd(GPS_TAGS) if exif else {}
        latitude, longitude = (
            sum(float(part) / 60**place for place, part in enumerate(tags[angle]))
            * (-1 if tags[angle - 1].startswith(negative) else 1)
            for angle, negative in ((2, "S"), (4, "W"))
        )
    except (KeyError, AttributeError, *MANGLED):
        return None
    # Cameras without a fix write zeros.
    possible = math.fabs(latitude) <= 90 and math.fabs(longitude) <= 180 and (latitude, longitude) != (0, 0)
    return (latitude, longitude) if possible else None
