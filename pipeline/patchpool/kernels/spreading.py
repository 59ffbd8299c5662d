"""Guessing unlabelled images' classes from a classifier's scores and from their neighbours."""

import numpy as np
import scipy

from patchpool.kernels.validation import softmax

_NEIGHBOURS, _ROUNDS, _FROM_NEIGHBOURS = 7, 10, 0.8
_TRUSTED = 0.6  # The share of each class's guesses that is learned from.


def neighbour_graph(products: np.ndarray) -> "scipy.sparse.csr_array":
    """From inner products (n, n), a matrix whose rows average over each vector's neighbours."""
    centred = products - products.mean(axis=0) - products.mean(axis=1)[:, None] + products.mean()
    cosines = centred / np.sqrt(centred.diagonal().clip(1e-12))
    np.fill_diagonal(cosines, -np.inf)
    count = min(_NEIGHBOURS, len(products) - 1)
    links = np.zeros(products.shape, np.float32)
    np.put_along_axis(links, np.argpartition(-cosines, count - 1, axis=1)[:, :count], 1, axis=1)
    links = links + links.T
    return scipy.sparse.csr_array(links / links.sum(axis=1, keepdims=True))


def guess(
    graph: "scipy.sparse.csr_array", scores: np.ndarray, known: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """`known`, with a class in place of -1 for the surer of the images that are `free`.

    `scores` (n, classes) are spread over the graph, while known images keep their labels.
    """
    is_known = known >= 0
    start = softmax(3 * scores / max(scores[free].std(), 1e-12))
    start[is_known] = np.eye(scores.shape[1])[known[is_known]]
    chances = start
    for _ in range(_ROUNDS):
        chances = _FROM_NEIGHBOURS * (graph @ chances) + (1 - _FROM_NEIGHBOURS) * start
        chances[is_known] = start[is_known]
    chances = chances / np.sqrt(chances[free].mean(axis=0).clip(1e-12))  # No class takes all.
    best, certainty = chances.argmax(axis=1), chances.max(axis=1) / chances.sum(axis=1)
    guesses = known.copy()
    for label in np.unique(known[is_known]):
        own = np.flatnonzero(free & (best == label))
        guesses[own[np.argsort(-certainty[own], kind="stable")[: round(_TRUSTED * len(own))]]] = (
            label
        )
    return guesses
