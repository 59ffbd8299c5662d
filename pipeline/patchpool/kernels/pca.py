"""Principal component analysis."""

import numpy as np

from patchpool.runtime import parallel


def principal_axes(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean (dimension,) of `points` and their `count` leading axes (dimension, count)."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)

    def scatter(piece: slice) -> np.ndarray:
        centred = points[piece] - mean
        return (centred.T @ centred).astype(np.float64)

    total = np.asarray(sum(parallel.imap(scatter, parallel.pieces(len(points), 8192))))
    axes = np.linalg.eigh(total)[1][:, ::-1][:, :count]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])  # LAPACK's are arbitrary.
    return mean, np.ascontiguousarray(axes * signs, np.float32)
