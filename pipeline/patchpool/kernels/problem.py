"""Training vectors in the form that the solvers work on, and the way back to hyperplanes.

With few vectors for their dimension that form is their Gram matrix, which every class, fold and
value of C then shares.
"""

from typing import NamedTuple, Self

import numpy as np

from patchpool.kernels.float16 import widen
from patchpool.runtime import parallel
from patchpool.runtime.progress import track

_SLAB = 4096  # Columns that are turned into float32 at a time.


class Problem(NamedTuple):
    """Vectors, ready for fitting on any subset of them."""

    rows: np.ndarray
    """Their Gram matrix plus 1, or else the vectors themselves with a 1 appended."""
    is_gram: bool

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        """The cheaper form for `vectors` (n, dimension) of any float type."""
        count, dimension = vectors.shape
        if count < 2 * dimension:
            rows = gram(vectors)
            rows += 1
            return cls(rows, is_gram=True)
        rows = np.ones((count, dimension + 1), np.float32)
        rows[:, :-1] = vectors
        return cls(rows, is_gram=False)

    def energies(self) -> np.ndarray:
        """Each vector's squared length, plus 1."""
        return self.rows.diagonal().copy() if self.is_gram else np.vecdot(self.rows, self.rows)


class Solution(NamedTuple):
    """A class scores a vector `x` as `offset + Σ coefficientᵢ (x · xᵢ + 1)`."""

    coefficients: np.ndarray
    """(classes, n)"""
    scores: np.ndarray
    """(classes, n): those of the problem's own vectors, also of the ones left out."""
    offsets: np.ndarray | float = 0.0
    """(classes,)"""

    def hyperplanes(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights (classes, dimension) and biases (classes,)."""
        slabs = parallel.imap(
            lambda slab: self.coefficients @ widen(vectors[:, slab]),
            parallel.pieces(vectors.shape[1], _SLAB),
        )
        weights = np.concatenate(list(slabs), axis=1, dtype=np.float32)
        return weights, (self.coefficients.sum(axis=1) + self.offsets).astype(np.float32)


def gram(vectors: np.ndarray) -> np.ndarray:
    """`vectors @ vectors.T` in float32, without a float32 copy of them all."""
    count, dimension = vectors.shape
    bands = parallel.pieces(count, min(1024, -(-count // 4)))
    tiles = [(a, b) for a in bands for b in bands if a.start < b.start] + [(a, a) for a in bands]
    products = np.zeros((count, count), np.float32)
    slab = np.empty((count, min(_SLAB, dimension)), np.float32)

    def convert(band: slice) -> None:
        single[band] = widen(vectors[band, columns])

    def multiply(tile: tuple[slice, slice]) -> None:
        products[tile] += single[tile[0]] @ single[tile[1]].T

    for columns in track(parallel.pieces(dimension, _SLAB), "Gram matrix"):
        single = slab[:, : columns.stop - columns.start]
        parallel.each(convert, bands)
        parallel.each(multiply, tiles)
    for a, b in tiles[: -len(bands)]:
        products[b, a] = products[a, b].T
    return products
