"""VLAD (Zhang et al., Eq. 2): for each word, the sum of its descriptors' offsets from it."""

import numpy as np

from patchpool.kernels.kmeans import cluster_sums
from patchpool.kernels.nearest import Codebook
from patchpool.kernels.normalise import signed_root, unit_length
from patchpool.runtime.devices import Array


def word_sums(points: Array, weights: Array, codebook: Codebook) -> tuple[np.ndarray, np.ndarray]:
    """The total weight and the weighted sum of the points that are nearest to each word."""
    return cluster_sums(points, codebook.nearest(points, 1)[0][:, 0], weights, len(codebook.words))


def vlad_vector(words: np.ndarray, mass: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Square-rooted, normalised word by word and then as a whole: (words * dimension,)."""
    offsets = (sums - mass[:, None] * words).astype(np.float32)
    return unit_length(unit_length(signed_root(offsets)).reshape(-1))
