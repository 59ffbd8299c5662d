"""Tensor Sketch (Pham and Pagh) of `Σ φ φᵀ` over a vector's blocks `φ`.

The product of two sketches estimates `Σᵢ Σⱼ (φᵢ · ψⱼ)²`. The usual recipe convolves two count
sketches of every block by FFT. That equals adding entry `(i, j)` of the matrix, with sign
`s₁(i) s₂(j)`, to bucket `h₁(i) + h₂(j)`, and with many blocks forming the matrix is cheaper.
"""

import numpy as np

from patchpool.runtime.compiling import kernel


def draw_hashes(width: int, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The buckets and signs (2, width) of two count sketches into `size` buckets."""
    buckets = rng.integers(size, size=(2, width), dtype=np.uint32)
    return buckets, rng.choice(np.array([-1, 1], np.float32), (2, width))


def tensor_sketch(
    blocks: np.ndarray, buckets: np.ndarray, signs: np.ndarray, size: int
) -> np.ndarray:
    """The sketch (size,) of `blocks` (count, width)."""
    return _scatter(blocks.T @ blocks, buckets, signs, size)


@kernel()
def _scatter(matrix: np.ndarray, buckets: np.ndarray, signs: np.ndarray, size: int) -> np.ndarray:
    unwrapped = np.zeros(2 * size, np.float32)
    for i in range(len(matrix)):
        shifted, row, sign = unwrapped[buckets[0, i] :], matrix[i], signs[0, i]
        for j in range(len(row)):
            shifted[buckets[1, j]] += sign * signs[1, j] * row[j]
    return unwrapped[:size] + unwrapped[size:]
