import json
import re

import pytest

from edge_retrieval.errors import InputError
from firmware_tools.boards import BOARDS
from firmware_tools.plan import COSTS, plan


def find_seconds(text):
    return float(re.search(r"find +([\d.]+) s", text)[1])


def test_a_plan_follows_the_measured_costs_and_says_that_it_is_an_estimate():
    measured, board = json.loads(COSTS.read_text())["packs"][0], BOARDS["pi-4"]
    text = plan(board, measured["references"])
    assert text.startswith("ESTIMATE") and "Nothing was timed on a board" in text
    assert find_seconds(text) == pytest.approx(board.seconds(measured["find_median"]), abs=0.01)
    assert f"about {measured['bytes'] / 1e6:.1f} MB" in text


def test_a_pack_that_the_board_cannot_cache_costs_card_reads():
    cached, uncached = (plan(BOARDS["pi-zero-2w"], references) for references in (5000, 100_000))
    assert "fits in the page cache" in cached and "too large to cache" in uncached
    assert find_seconds(uncached) > 2 * find_seconds(cached)


@pytest.mark.parametrize("references", [0, 10**9])
def test_no_estimate_is_given_far_from_what_was_measured(references):
    with pytest.raises(InputError, match="--references must be from 1 to"):
        plan(BOARDS["pi-5"], references)
