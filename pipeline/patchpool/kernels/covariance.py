"""Normalised covariance pooling (Li et al. 2018, iSQRT-COV): the square root of a covariance.

The root evens out the directions in which descriptors vary, so that a texture which fills the
image does not drown a small part. It is found by the Newton-Schulz iteration, which takes only
matrix products, and which after few rounds leaves the weakest directions, mostly noise, small.
"""

from functools import cache

import numpy as np

_ROUNDS = 6


def covariance_root(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of `points` (n, d) that count as much as their `weights` (n,): (d, d), of trace about 1
    once it is squared."""
    shares = (weights / weights.sum().clip(1e-30))[:, None]
    spread = (points - (points * shares).sum(0)) * np.sqrt(shares)
    unit = np.eye(points.shape[-1], dtype=np.float32)
    root = spread.T @ spread / (spread * spread).sum().clip(1e-30)
    inverse = step = 1.5 * unit - 0.5 * root
    for done in range(1, _ROUNDS):
        root = root @ step
        step = 1.5 * unit - 0.5 * (inverse @ root)
        inverse = step @ inverse if done < _ROUNDS - 1 else inverse
    return root @ step


def upper_half(symmetric: np.ndarray) -> np.ndarray:
    """The values on and above the diagonal, scaled to give the whole matrices' inner products."""
    places, scales = _upper(symmetric.shape[-1])
    return symmetric.reshape(-1)[places] * scales


@cache
def _upper(size: int) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, np.float32(1), np.float32(2**0.5))
