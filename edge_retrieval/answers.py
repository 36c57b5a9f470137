"""The answer that both engines give when nothing verifies."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NoMatch:
    """Nothing was verified. It is false, so `if answer:` tells it from a result."""

    reason: str

    def __bool__(self) -> bool:
        return False
