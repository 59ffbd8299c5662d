"""Xu et al.'s image vector: the largest response in each region of each word."""

from dataclasses import dataclass

import numpy as np

from patchpool.compiling import kernel
from patchpool.encoding.normalise import unit_length
from patchpool.encoding.regions import Regions
from patchpool.encoding.windows import observe
from patchpool.errors import PatchpoolError
from patchpool.grids import View
from patchpool.settings.pooled import PoolingSettings
from patchpool.settings.regions import Window


@dataclass
class Pooler:
    settings: PoolingSettings

    def __call__(self, codes: View, regions: Regions) -> np.ndarray:
        """A unit vector, ordered by window, then word, then node."""
        levels = sorted(set(self.settings.levels))
        if levels[-1] > regions.settings.depth:
            raise PatchpoolError(f"Level {levels[-1]} needs regions of at least that `depth`.")
        nodes = np.concatenate([np.arange(2**level - 1, 2 ** (level + 1) - 1) for level in levels])
        maxima = [
            _maxima(*observe(codes, Window.parse(window), len(cuts)), cuts, levels[-1], nodes)
            for window, cuts in zip(regions.settings.windows, regions.cuts, strict=True)
        ]
        return unit_length(np.concatenate(maxima, axis=None))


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
