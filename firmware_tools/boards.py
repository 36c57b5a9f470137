"""The boards that `plan` knows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Board:
    name: str
    memory_mb: int  # of its smallest model
    cores: int
    clock_ghz: float
    # Assumed, not measured: what such a core sustains on code that mixes an interpreter with NEON loops.
    instructions_per_cycle: float

    def seconds(self, instructions: float) -> float:
        return instructions / (self.clock_ghz * 1e9 * self.instructions_per_cycle)


BOARDS = {
    "pi-zero-2w": Board("Raspberry Pi Zero 2 W", 512, 4, 1.0, 0.6),
    "pi-3": Board("Raspberry Pi 3 B+", 1024, 4, 1.4, 0.6),
    "pi-4": Board("Raspberry Pi 4", 1024, 4, 1.5, 1.1),
    "pi-5": Board("Raspberry Pi 5", 1024, 4, 2.4, 1.7),
}
