"""The codes nearest to one, by a plain scan."""

import numpy as np

from edge_retrieval.geometry.quad_kernels import keep_nearest
from edge_retrieval.native import I32_1D, U64_1D, U64_2D, kernel, popcount


@kernel
def scan_codes(codes: U64_2D, code: U64_1D, nearest: I32_1D) -> None:
    """Fill `nearest`, which is neither empty nor longer than `codes`, with the nearest rows, nearest first."""
    distances, words = np.empty(len(nearest), np.float64), len(code)
    a, b, c, d = code[0], code[1 % words], code[2 % words], code[3 % words]
    kept, limit = 0, 1 << 30
    for row in range(len(codes)):
        if words == 4:
            # The usual length is spelt out, so that its words stay in registers.
            distance = popcount(codes[row, 0] ^ a) + popcount(codes[row, 1] ^ b)
            distance += popcount(codes[row, 2] ^ c) + popcount(codes[row, 3] ^ d)
        else:
            distance = 0
            for word in range(words):
                distance += popcount(codes[row, word] ^ code[word])
        if distance < limit:
            kept = keep_nearest(nearest, distances, kept, row, float(distance))
            limit = int(distances[-1]) if kept == len(nearest) else limit
