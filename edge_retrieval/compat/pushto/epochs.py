"""When tonight is, and the way from the catalogue's equator of 2000 to that of tonight."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np

from edge_retrieval.native import F64_2D

J2000 = datetime(2000, 1, 1, 12, tzinfo=UTC)
DAYS_PER_CENTURY = 36525


class Clock:
    """The device's clock, and the app's, which it is told of in two parts."""

    def __init__(self) -> None:
        self._app_ahead = timedelta()

    def local_time(self) -> datetime:
        """What the app's clock shows, or UTC until it has said."""
        return datetime.now(UTC) + self._app_ahead

    def epoch(self) -> datetime:
        """The later of the two clocks, since a board without a battery wakes up in the past."""
        return max(datetime.now(UTC), self.local_time())

    def set_time(self, text: str) -> bool:
        return self._set(f"{self.local_time():%m/%d/%y} {text}")

    def set_date(self, text: str) -> bool:
        return self._set(f"{text} {self.local_time():%H:%M:%S}")

    def _set(self, text: str) -> bool:
        try:
            self._app_ahead = datetime.strptime(text, "%m/%d/%y %H:%M:%S").replace(tzinfo=UTC) - datetime.now(UTC)
        except ValueError:
            return False
        return True


def precession(moment: datetime) -> F64_2D:
    """Turns J2000 vectors into those of the mean equator and equinox of this moment (Lieske et al. 1977)."""
    centuries = (moment - J2000).days / DAYS_PER_CENTURY
    zeta, z, theta = (
        math.radians((linear + (square + cube * centuries) * centuries) * centuries / 3600)
        for linear, square, cube in (
            (2306.2181, 0.30188, 0.017998),
            (2306.2181, 1.09468, 0.018203),
            (2004.3109, -0.42665, -0.041833),
        )
    )
    return _turn(0, 1, z) @ _turn(0, 2, theta) @ _turn(0, 1, zeta)


def _turn(start: int, toward: int, angle: float) -> F64_2D:
    """The rotation that carries one axis toward another."""
    matrix = np.eye(3)
    matrix[start, start] = matrix[toward, toward] = math.cos(angle)
    matrix[toward, start], matrix[start, toward] = math.sin(angle), -math.sin(angle)
    return matrix
