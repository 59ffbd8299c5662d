"""The nearest words of many descriptors."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from patchpool.runtime import parallel
from patchpool.runtime.devices import Array, beside, namespace

_ROWS = 1024  # Points that the plain search ranks at once.


class Codebook:
    """Words (n_words, dimension), ready for searching."""

    def __init__(self, words: np.ndarray) -> None:
        self.words = np.ascontiguousarray(words, np.float32)
        self._tiles = tiles(self.words) if (tiles := _tiled_search()) else None

    def nearest(self, points: Array, k: int) -> tuple[Array, Array]:
        """The `k` nearest words of each point and their squared distances, nearest first."""
        if isinstance(points, np.ndarray):
            points = np.ascontiguousarray(points, np.float32)
            return self._tiles.search(points, k) if self._tiles else self.plain_search(points, k)
        words = beside(self.words, points)
        ranks = namespace(points).addmm((words**2).sum(1), points, words.T, alpha=-2)
        ranks, indices = ranks.topk(k, largest=False)
        return indices, (ranks + (points**2).sum(1, keepdim=True)).clamp(min=0)

    def plain_search(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The same by matrix products, about the words' mean so that little is lost to rounding."""
        words = self.words - (centre := self.words.mean(axis=0))
        indices = np.empty((len(points), k), np.int32)
        for piece in parallel.pieces(len(points), _ROWS):
            ranks = (words**2).sum(axis=1) / 2 - (points[piece] - centre) @ words.T
            for place in range(k):
                indices[piece, place] = best = ranks.argmin(axis=1)
                ranks[np.arange(len(best)), best] = np.inf
        gaps = (points - self.words[column] for column in indices.T)
        return indices, np.column_stack([np.vecdot(gap, gap) for gap in gaps])


@cache
def _tiled_search() -> Callable[[np.ndarray], Any] | None:
    """It is written in LLVM's own terms, which another Numba or processor may not compile."""
    try:
        from patchpool.kernels.tiled_search import Tiles

        Tiles(words := np.eye(2, dtype=np.float32)).search(words, 1)
    except Exception as error:
        logging.getLogger(__name__).warning("Nearest words take the slower way here: %.80s", error)
        return None
    return Tiles
