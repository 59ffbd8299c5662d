"""Xu et al.'s image vector: the largest response in each region of each word."""

from collections.abc import Iterable

import numpy as np

from patchpool.errors import PatchpoolError
from patchpool.kernels.grids import View
from patchpool.kernels.windows import Window, observe
from patchpool.runtime.compiling import kernel


def pool(codes: View, window: Window, cuts: np.ndarray, levels: Iterable[int]) -> np.ndarray:
    """The largest response (words, nodes) in each node of `levels`, for trees with these `cuts`."""
    levels = sorted(set(levels))
    if 2 ** levels[-1] - 1 > cuts.shape[1]:
        raise PatchpoolError(f"Level {levels[-1]} needs regions of at least that `depth`.")
    nodes = np.concatenate([np.arange(2**level - 1, 2 ** (level + 1) - 1) for level in levels])
    return _maxima(*observe(codes, window, len(cuts)), cuts, levels[-1], nodes)


@kernel()
def _maxima(
    places: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    strengths: np.ndarray,
    cuts: np.ndarray,
    depth: int,
    nodes: np.ndarray,
) -> np.ndarray:
    """The largest strength (words, len(nodes)) that falls in each of `nodes`."""
    largest = np.zeros((len(cuts), 2 ** (depth + 1) - 1), np.uint16)
    one, two, start = np.uint64(1), np.uint64(2), 0
    for window, count in enumerate(counts):
        x, y = places[window]
        for at in range(np.uint64(start), np.uint64(start + count)):
            word, node = words[at], np.uint64(0)
            for _ in range(depth):
                beyond = cuts[word, node, 0] * x + cuts[word, node, 1] * y > cuts[word, node, 2]
                node = two * node + one + np.uint64(beyond)
            largest[word, node] = max(largest[word, node], strengths[at])
        start += count
    chosen = np.empty((len(cuts), len(nodes)), np.float32)
    for word in range(len(cuts)):
        for parent in range(2**depth - 2, -1, -1):
            largest[word, parent] = max(
                largest[word, 2 * parent + 1], largest[word, 2 * parent + 2]
            )
        for place, node in enumerate(nodes):
            chosen[word, place] = largest[word, node]
    return chosen
