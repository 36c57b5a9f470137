"""The vocabulary tree's descent, and the scan of the inverted file.

The distance from a query's code counts each differing bit once, and once more twice if the query is sure of it.
"""

import numpy as np

from edge_retrieval.native import (
    F32_1D,
    I32_1D,
    I32_2D,
    I64_1D,
    U32_1D,
    U64_1D,
    U64_2D,
    helper,
    kernel,
    popcount,
)

# A posting ends in one word that says where its feature lies. From the top: reference, tilt, x, y, scale, angle.
REFERENCE_SHIFT, TILT_SHIFT, X_SHIFT, Y_SHIFT, SCALE_SHIFT = 40, 36, 25, 14, 7
TILT_MASK, XY_MASK, SCALE_MASK, ANGLE_MASK = 15, 2047, 127, 127
XY_STEPS, SCALE_STEPS = 4, 12  # to a unit, and to an octave
SMALLEST_SCALE = 0.5


@helper
def field(place: int, shift: int, mask: int) -> int:
    return int(np.int64(np.uint64(place) >> np.uint64(shift)) & mask)


@helper
def reference_of(place: int) -> int:
    return field(place, REFERENCE_SHIFT, (1 << (64 - REFERENCE_SHIFT)) - 1)


@helper
def word_distance(code: int, sure: int, other: int) -> int:
    return popcount(code ^ other) + 2 * popcount((code ^ other) & sure)


@kernel
def descend(codes: U64_2D, sure: U64_2D, nodes: U64_2D, branching: int, depth: int, beam: int, words: I32_2D) -> None:
    """Fill each row of `words` with the nearest leaves, nearest first, keeping `beam` nodes on each level above.

    `nodes` holds the levels one after the other; the children of a level's node n are n·branching and onward.
    """
    widest = max(beam, words.shape[1])
    # A key is distance << 32 | node.
    parents, best = np.empty(widest, np.int64), np.empty(widest, np.int64)
    for n in range(len(codes)):
        low, high, sure_low, sure_high = codes[n, 0], codes[n, 1], sure[n, 0], sure[n, 1]
        parents[0], count, start, size = 0, 1, 0, branching
        for level in range(depth):
            keep = words.shape[1] if level == depth - 1 else beam
            for i in range(keep):
                best[i] = 1 << 62
            worst = best[0]
            for parent in range(count):
                for child in range(parents[parent] * branching, (parents[parent] + 1) * branching):
                    row = np.uint64(start + child)
                    distance = word_distance(low, sure_low, nodes[row, 0])
                    key = (distance + word_distance(high, sure_high, nodes[row, 1])) << 32 | child
                    if key < worst:
                        i = keep - 1
                        while i > 0 and best[i - 1] > key:
                            best[i] = best[i - 1]
                            i -= 1
                        best[i] = key
                        worst = best[keep - 1]
            count = min(keep, count * branching)
            for i in range(count):
                parents[i] = best[i] & 0xFFFFFFFF
            start, size = start + size, size * branching
        for i in range(words.shape[1]):
            words[n, i] = parents[min(i, count - 1)]


@helper
def replace_farthest(distances: I32_2D, places: U64_2D, n: int, distance: int, place: int) -> None:
    """Row n is a heap with its farthest neighbour first."""
    at, size = 0, distances.shape[1]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += distances[n, min(child + 1, size - 1)] > distances[n, child]
        if distances[n, child] <= distance:
            break
        distances[n, at], places[n, at] = distances[n, child], places[n, child]
        at = child
    distances[n, at], places[n, at] = distance, place


@kernel
def scan(
    postings: U64_2D, starts: I64_1D, stops: I64_1D, askers: I64_1D, codes: U64_2D, sure: U64_2D,
    distances: I32_2D, places: U64_2D,
) -> None:  # fmt: skip
    """Offer the postings from starts[i] to stops[i] to the heap of nearest neighbours of feature askers[i]."""
    for i in range(len(askers)):
        n = askers[i]
        low, high, sure_low, sure_high, farthest = codes[n, 0], codes[n, 1], sure[n, 0], sure[n, 1], distances[n, 0]
        if postings.shape[1] == 2:
            for row in range(np.uint64(starts[i]), np.uint64(stops[i])):
                distance = 2 * word_distance(low, sure_low, postings[row, 0])
                if distance < farthest:
                    replace_farthest(distances, places, n, distance, postings[row, 1])
                    farthest = distances[n, 0]
        else:
            for row in range(np.uint64(starts[i]), np.uint64(stops[i])):
                distance = word_distance(low, sure_low, postings[row, 0])
                distance += word_distance(high, sure_high, postings[row, 1])
                if distance < farthest:
                    replace_farthest(distances, places, n, distance, postings[row, 2])
                    farthest = distances[n, 0]


@kernel
def weigh(
    distances: I32_2D, places: U64_2D, item_of: U32_1D, cutoff: int, rivals: int, unit: float,
    hit_features: I32_1D, hit_places: U64_1D, hit_weights: F32_1D,
) -> int:  # fmt: skip
    """Turn neighbours into hits, and return their number; -1 if a posting names no reference.

    A hit weighs the `unit`s by which it is nearer than chance, and chance is the distance at which `rivals`
    different items have turned up. So a window or a letter that many items share counts for little.
    """
    count = 0
    items_at = np.empty(cutoff, np.int32)
    # A small hash of the items that a feature has met, with the nearest distance of each.
    nearest = np.empty(1024, np.int32)
    for slot in range(len(nearest)):
        nearest[slot] = cutoff
    slots = np.empty(distances.shape[1], np.int64)
    for n in range(len(distances)):
        for k in range(len(slots)):
            slots[k] = 0
            if distances[n, k] < cutoff:
                reference = reference_of(places[n, k])
                if reference >= len(item_of):
                    return -1
                slots[k] = item_of[reference] & 1023
                nearest[slots[k]] = min(nearest[slots[k]], distances[n, k])
        for distance in range(cutoff):
            items_at[distance] = 0
        for k in range(len(slots)):
            if nearest[slots[k]] < cutoff:
                items_at[nearest[slots[k]]] += 1
                nearest[slots[k]] = cutoff
        chance, seen = 0, 0
        while chance < cutoff and seen + items_at[chance] < rivals:
            seen += items_at[chance]
            chance += 1
        # A heap that a few items have filled says only that chance lies somewhat beyond its farthest.
        chance = min(chance, distances[n, 0] + int(unit))
        for k in range(len(slots)):
            if distances[n, k] < chance:
                hit_features[count], hit_places[count] = n, places[n, k]
                hit_weights[count] = (chance - distances[n, k]) / unit
                count += 1
    return count
