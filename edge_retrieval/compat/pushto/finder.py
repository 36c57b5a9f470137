"""Where the telescope points, from the frames of a camera that is fixed to it."""

from collections.abc import Callable

import numpy as np

from edge_retrieval.answers import NoMatch
from edge_retrieval.errors import InputError
from edge_retrieval.native import F64_1D
from edge_retrieval.sky.solution import Solution

# A place in the frame, as shares of its width and height from the top left, so that it outlasts a change of binning.
Place = tuple[float, float]
CENTRE: Place = (0.5, 0.5)


class Finder:
    """One thread shows it answers and another asks it. Each change is one assignment, so neither waits."""

    def __init__(self, eyepiece: Place = CENTRE, on_sync: Callable[[Place], None] = lambda _: None) -> None:
        self.eyepiece, self._on_sync = eyepiece, on_sync
        self._seen: tuple[Solution | None, bool] = (None, False)

    @property
    def last_solution(self) -> Solution | None:
        return self._seen[0]

    def see(self, answer: Solution | NoMatch) -> None:
        self._seen = (answer, True) if isinstance(answer, Solution) else (self.last_solution, False)

    def pointing(self) -> F64_1D | None:
        """The J2000 unit vector at the eyepiece's centre, in the last frame that solved."""
        if not (solution := self.last_solution):
            return None
        return solution.camera.to_sky(np.array([self.eyepiece]) * _size(solution) - 0.5)[0]

    def sync(self, direction: F64_1D) -> None:
        """Take it that the eyepiece is centred on this J2000 unit vector.

        What is kept is its place in the frame, which holds across the sky, as an offset in RA and Dec would not.
        """
        solution, is_current = self._seen
        if not (solution and is_current):
            raise InputError("no stars in view")
        pixel = solution.camera.to_pixels(direction[None])[0]
        if not solution.camera.frame.holds(pixel):
            raise InputError("object outside the finder")
        across, down = ((pixel + 0.5) / _size(solution)).tolist()
        self.eyepiece = across, down
        self._on_sync(self.eyepiece)


def _size(solution: Solution) -> tuple[int, int]:
    return solution.width_px, solution.height_px
