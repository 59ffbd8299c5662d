"""Short codes whose cosines say how alike two images are. They are learned without labels.

Each part of an image's vectors is centred and scaled to equal variance, so that none drowns the
others. A code is the whole along its principal axes, at unit length.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from patchpool.kernels.float16 import narrow, widen
from patchpool.kernels.normalise import unit_length
from patchpool.kernels.problem import Solution, gram

LENGTH = 500  # In float16, 1 kB.


class Embedding(NamedTuple):
    axes: np.ndarray
    """(length, dimension): with each part's scale built in."""
    origin: np.ndarray
    """(length,): where the mean falls."""

    @classmethod
    def fit(cls, parts: Sequence[np.ndarray]) -> Self:
        """From the `parts` (n, dimension) of a sample of images."""
        grams = list(map(_centred, map(gram, parts)))
        weights = [1 / max(own.trace(), 1e-12) for own in grams]
        variances, mixes = np.linalg.eigh(sum(map(np.multiply, weights, grams)))
        kept = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:LENGTH]
        mixes = (mixes[:, kept] / np.sqrt(variances[kept])).T
        sums = Solution((mixes - mixes.mean(axis=1, keepdims=True)).astype(np.float32), mixes)
        axes = np.hstack([w * sums.hyperplanes(p)[0] for w, p in zip(weights, parts, strict=True)])
        axes = widen(narrow(axes / np.abs(axes).max(initial=1e-30)))
        return cls(axes, axes @ np.hstack([part.mean(axis=0, dtype=np.float32) for part in parts]))

    def codes(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        return narrow(unit_length(widen(np.hstack(parts)) @ self.axes.T - self.origin))


def _centred(products: np.ndarray) -> np.ndarray:
    means = products.mean(axis=0, dtype=np.float64)
    return products - means - means[:, None] + means.mean()
