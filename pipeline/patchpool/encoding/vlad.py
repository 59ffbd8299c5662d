"""VLAD (Zhang et al., Eq. 2): for each word, the sum of its descriptors' offsets from it."""

import numpy as np

from patchpool.devices import Array
from patchpool.dictionary.kmeans import cluster_sums
from patchpool.dictionary.nearest import Codebook
from patchpool.encoding.normalise import signed_root, unit_length


def vlad_vector(points: Array, weights: Array, codebook: Codebook) -> np.ndarray:
    """Square-rooted, normalised word by word and then as a whole: (words * dimension,)."""
    nearest = codebook.nearest(points, 1)[0][:, 0]
    mass, sums = cluster_sums(points, nearest, weights, len(codebook.words))
    offsets = (sums - mass[:, None] * codebook.words).astype(np.float32)
    return unit_length(unit_length(signed_root(offsets)).reshape(-1))
