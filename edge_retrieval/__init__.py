"""Recognise posters, buildings and star fields offline. docs/library.md is the guide to these names."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from edge_retrieval.answers import NoMatch
    from edge_retrieval.errors import BudgetError, InputError, PackError
    from edge_retrieval.guide.building import add, build, remove
    from edge_retrieval.guide.editing import update_guide
    from edge_retrieval.guide.finder import GuideFinder as Finder
    from edge_retrieval.locator import Located, Locator
    from edge_retrieval.photos.answers import Match, Recognition
    from edge_retrieval.photos.building import BuildReport
    from edge_retrieval.sky.hints import Hints
    from edge_retrieval.sky.solution import Solution
    from edge_retrieval.sky.solver import Solver

__all__ = [
    "BudgetError", "BuildReport", "Finder", "Hints", "InputError", "Located", "Locator", "Match", "NoMatch",
    "PackError", "Recognition", "Solution", "Solver", "add", "build", "remove", "update_guide",
]  # fmt: skip

# Each name is imported when it is first used, so that one engine never pays for the other's libraries.
_HOMES = {
    "answers": ("NoMatch",),
    "errors": ("BudgetError", "InputError", "PackError"),
    "guide.building": ("add", "build", "remove"),
    "guide.editing": ("update_guide",),
    "guide.finder": ("Finder",),
    "locator": ("Located", "Locator"),
    "photos.answers": ("Match", "Recognition"),
    "photos.building": ("BuildReport",),
    "sky.hints": ("Hints",),
    "sky.solution": ("Solution",),
    "sky.solver": ("Solver",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), "GuideFinder" if name == "Finder" else name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
