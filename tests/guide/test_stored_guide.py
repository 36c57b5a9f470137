from pathlib import Path

import pytest

from edge_retrieval import Finder

# Written by the first release, from two of the demo's posters. It is never made again.
STORED = Path(__file__).parent / "stored/guide-1.pack"


def test_a_guide_of_the_first_release_opens_whole():
    finder = Finder(STORED)
    finder.pack.reader.check()
    entry = finder.guide.entry("harbour-lights")
    assert (entry.title, entry.width_m) == ("Harbour Lights", 0.6)
    assert entry.description.startswith("Gabled houses")
    assert tuple(entry.position) == pytest.approx((47.5011, 9.7432))
    assert [(label.text, label.x, label.y) for label in entry.labels] == [
        ("Full moon", 360, 85),
        ("Fishing boat", 120, 440),
    ]
    assert [each.item for each in finder.guide.nearby("harbour-lights", entry.position)] == ["night-garden"]
