"""An answer from either engine, drawn on a copy of its picture."""

from pathlib import Path

from edge_retrieval.images import Picture
from edge_retrieval.photos.answers import Recognition
from edge_retrieval.sky.solution import Solution


def save_drawing(picture: Picture, answer: object, path: Path) -> None:
    """Nothing is written for no match."""
    if isinstance(answer, Solution):
        from edge_retrieval.sky.annotate import annotate

        annotate(picture, answer).save(path, quality=92)
    elif isinstance(answer, Recognition):
        from edge_retrieval.photos.annotate import save_annotated

        save_annotated(picture, answer, path)
