"""The engines that the server answers with."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from edge_retrieval.storage.memory import Budget

if TYPE_CHECKING:
    from edge_retrieval.sky.solver import Solver


class Engines:
    """Use it on the worker's thread alone."""

    def __init__(self, pack: Path | None, budget: Budget) -> None:
        self.pack, self.budget = pack, budget

    @functools.cached_property
    def solver(self) -> "Solver":
        from edge_retrieval.sky.solver import Solver

        return Solver(memory_mb=self.budget.mb)
