"""Zhang et al.'s compact vectors: Tensor Sketch, selection by mutual information, or both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from patchpool import parallel
from patchpool.encoding.normalise import signed_root, unit_length
from patchpool.errors import PatchpoolError
from patchpool.halves import widen
from patchpool.reduction.mutual_information import most_informative, mutual_information
from patchpool.reduction.tensor_sketch import draw_hashes, tensor_sketch
from patchpool.settings.reductions import ReductionSettings


@dataclass
class Reducer:
    settings: ReductionSettings
    blocks: np.ndarray | None = None
    """(parts,): the blocks in each part of the vector. Parts are sketched apart."""
    buckets: np.ndarray | None = None
    signs: np.ndarray | None = None
    kept: np.ndarray | None = None
    """(select,): the dimensions that remain."""

    @classmethod
    def fit(
        cls,
        settings: ReductionSettings,
        batches: Iterable[tuple[np.ndarray, np.ndarray]],
        classes: int,
        dimension: int,
        blocks: Sequence[int],
    ) -> Self:
        """Learn from batches of vectors (n, views, dimension) and their labels (n,)."""
        reducer = cls(settings)
        if settings.sketch:
            if not blocks:
                raise PatchpoolError("Tensor Sketch needs VLAD or Fisher vectors: remove `sketch`.")
            rng, width = np.random.default_rng(settings.seed), dimension // sum(blocks)
            hashes = [draw_hashes(width, size, rng) for size in _shares(settings.sketch, blocks)]
            reducer = cls(settings, np.array(blocks), *map(np.array, zip(*hashes, strict=True)))
        if not settings.select:
            return reducer
        if settings.select > (settings.sketch or dimension):
            raise PatchpoolError(
                f"`select` is {settings.select}, but the vectors have only {dimension} values."
            )

        def sketched(batch: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            vectors, labels = batch
            rows = [reducer._sketch(vector) for vector in vectors.reshape(-1, dimension)]
            return np.array(rows), np.repeat(labels, vectors.shape[1])

        information = mutual_information(parallel.imap(sketched, batches), classes)
        return replace(reducer, kept=most_informative(information, settings.select))

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        vector = self._sketch(vector)
        return unit_length(widen(vector if self.kept is None else vector[self.kept]))

    def _sketch(self, vector: np.ndarray) -> np.ndarray:
        if self.blocks is None or self.buckets is None or self.signs is None:
            return vector
        matrix = widen(vector).reshape(self.blocks.sum(), -1)
        parts = np.split(matrix, self.blocks.cumsum()[:-1])
        sizes = _shares(self.settings.sketch or 0, self.blocks.tolist())
        sketches = map(tensor_sketch, parts, self.buckets, self.signs, sizes)
        return np.concatenate([unit_length(signed_root(sketch)) for sketch in sketches])


def _shares(total: int, blocks: Sequence[int]) -> list[int]:
    """Divide a sketch among parts in proportion to their lengths."""
    return np.diff(total * np.cumsum([0, *blocks]) // sum(blocks)).tolist()
