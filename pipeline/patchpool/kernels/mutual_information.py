"""Ranking a vector's values by what their signs say about the class."""

from collections.abc import Iterable

import numpy as np


def mutual_information(
    batches: Iterable[tuple[np.ndarray, np.ndarray]], classes: int
) -> np.ndarray:
    """`H(x) + H(y) - H(x, y)` in nats for each dimension, where `x` is whether it is positive.

    Each batch is vectors (n, dimension) and their labels (n,).
    """
    sizes, positives = np.zeros(classes, np.int32), np.zeros(0, np.int32)
    for vectors, labels in batches:
        if not positives.size:
            positives = np.zeros((classes, vectors.shape[1]), np.int32)
        for signs, label in zip(vectors > 0, labels, strict=True):
            positives[label] += signs
            sizes[label] += 1
    n = sizes.sum()
    counts = np.arange(n + 1)
    surprise = -counts / n * np.log(np.maximum(counts, 1) / n)  # -p log p, by count.
    total = positives.sum(axis=0)
    information = surprise[total] + surprise[n - total] + surprise[sizes].sum()
    for size, row in zip(sizes, positives, strict=True):
        information -= (surprise[: size + 1] + surprise[size::-1])[row]
    return information


def most_informative(information: np.ndarray, count: int) -> np.ndarray:
    """The `count` best dimensions, in their own order. Ties go to the earlier."""
    return np.sort(np.argsort(-information.round(12), kind="stable")[:count])
