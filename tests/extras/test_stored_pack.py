"""A pack written by the first release. Never remake it: it stands for those that users have."""

from pathlib import Path

from edge_retrieval.images import open_picture
from edge_retrieval.photos.finder import Finder
from edge_retrieval.photos.scene import Scene
from tests.photos.pictures import items

STORED = Path(__file__).parent / "stored"


def test_its_quads_and_codes_still_answer():
    finder = Finder(STORED / "codes-and-quads.pack")
    assert finder.fallbacks.notice is None
    assert items(finder.fallbacks.patterns.find(Scene(open_picture(STORED / "dots.jpg")))) == ["dots"]
    assert finder.find(STORED / "mirrored-b.jpg").similar[0].item == "b"
