import itertools

import numpy as np
import pytest

from edge_retrieval.geometry.kdtree import KdTree
from edge_retrieval.geometry.quads import choose_quads, quad_codes, with_mirror_images


@pytest.mark.parametrize(("count", "spread"), [(0, 9), (1, 9), (24, 9000), (25, 9000), (5000, 9000), (700, 2)])
def test_the_tree_finds_what_a_full_scan_finds(count, spread):
    rng = np.random.default_rng(count)
    points = rng.integers(0, spread, (count, 4)).astype(np.uint16)
    numbers = np.arange(count, dtype=np.uint32).view(np.uint8).reshape(count, 4)
    tree = KdTree.build(points.copy(), numbers)
    for query in rng.integers(0, spread, (30, 4)).astype(np.uint16):
        hits, distances = tree.within(query[None], spread // 6)
        true = np.linalg.norm(points.astype(float) - query, axis=1)
        found = tree.payload[hits[:, 1]].view(np.uint32).ravel()
        assert sorted(found) == np.flatnonzero(true <= spread // 6).tolist()
        assert np.allclose(distances, true[found], rtol=1e-5)


def test_a_heap_of_equal_points_cannot_overrun_the_results():
    tree = KdTree.build(np.zeros((9000, 4), np.uint16), np.zeros((9000, 1), np.uint8))
    assert 0 < len(tree.within(np.zeros((2, 4), np.uint16), 5)[0]) < 1000


def test_a_code_ignores_shift_turn_scale_and_the_order_of_corners():
    rng = np.random.default_rng(0)
    points = rng.random((400, 2))
    quads = np.arange(400, dtype=np.int32).reshape(-1, 4)
    shuffled = np.ascontiguousarray(rng.permuted(quads, axis=1))
    moved = 37 * points @ [[0.6, 0.8], [-0.8, 0.6]] + (5, -900)
    codes = quad_codes(points, quads)
    assert np.abs(codes.astype(int) - quad_codes(moved, shuffled)).max() <= 1
    assert (quads == shuffled).all()
    assert np.abs(with_mirror_images(codes)[100:].astype(int) - quad_codes(points * (1, -1), shuffled)).max() <= 1
    assert (quads == shuffled).all()


def test_a_point_makes_quads_with_its_nearest_stronger_neighbours():
    points = np.random.default_rng(1).random((60, 2))

    def expected(neighbours):
        nearest = [np.argsort(np.hypot(*(points[:n] - points[n]).T))[:neighbours] for n in range(60)]
        return {frozenset((n, *three)) for n in range(60) for three in itertools.combinations(nearest[n], 3)}

    assert set(map(frozenset, choose_quads(points, range(99), 5))) == expected(5)
    assert set(map(frozenset, choose_quads(points, range(99), 6, known=4))) == expected(6) - expected(4)
