"""A QR code, for a terminal or for print."""

import numpy as np

from edge_retrieval.native import Array

# The standard asks for a light margin of four modules.
MARGIN = 4
# By the upper and the lower of a character's two modules.
BLOCKS = {(False, False): " ", (True, False): "▀", (False, True): "▄", (True, True): "█"}
BLACK_ON_WHITE, PLAIN = "\x1b[30;107m", "\x1b[0m"


def dark_modules(text: str) -> Array:
    import cv2

    dark = cv2.QRCodeEncoder.create().encode(text) == 0
    rows = np.flatnonzero(dark.any(axis=1))
    return np.pad(dark[rows[0] : rows[-1] + 1, rows[0] : rows[-1] + 1], MARGIN)


def as_text(text: str, coloured: bool) -> str:
    """Without colours, the characters are the light modules, as suits a log that is read on a dark screen."""
    dark = dark_modules(text)
    dark = np.pad(dark, ((0, len(dark) % 2), (0, 0)))
    ink = (dark if coloured else ~dark).tolist()
    lines = [
        "".join(map(BLOCKS.__getitem__, zip(*pair, strict=True))) for pair in zip(ink[::2], ink[1::2], strict=True)
    ]
    return "\n".join(f"{BLACK_ON_WHITE}{line}{PLAIN}" if coloured else line for line in lines)


def as_svg(text: str) -> str:
    dark = dark_modules(text)
    squares = "".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(dark).tolist())
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {len(dark)} {len(dark)}" shape-rendering="crispEdges">'
        f'<rect width="100%" height="100%" fill="#fff"/><path d="{squares}"/></svg>'
    )
