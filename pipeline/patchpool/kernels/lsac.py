"""Localised soft-assignment coding (LSaC).

A descriptor's `k` nearest words get `exp(-beta d²)`, normalised to sum to 1. A coded grid has
`2 k` 16-bit channels: the words, nearest first, then their coefficients in units of 1/65,535.
"""

import numpy as np

from patchpool.runtime.compiling import kernel


@kernel(fastmath=True)
def soft_assign(words: np.ndarray, distances: np.ndarray, beta: float) -> np.ndarray:
    """Codes (n, 2 k) from the nearest `words` (n, k) and their squared `distances`."""
    count, k = words.shape
    codes, odds = np.empty((count, 2 * k), np.uint16), np.empty(k, np.float32)
    for i in range(count):
        total = np.float32(0)
        for j in range(k):
            odds[j] = np.exp(np.float32(beta) * (distances[i, 0] - distances[i, j]))
            total += odds[j]
        for j in range(k):
            codes[i, j] = words[i, j]
            codes[i, k + j] = max(1, int(65_535 * odds[j] / total + 0.5))  # 0 would mean absent.
    return codes
