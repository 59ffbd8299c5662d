"""Localised soft-assignment coding (LSaC).

A descriptor's `k` nearest words get `exp(-beta d²)`, normalised to sum to 1. A coded grid has
`2 k` 16-bit channels: the words, nearest first, then their coefficients in units of 1/65,535.
"""

from dataclasses import dataclass

import numpy as np

from patchpool.compiling import kernel
from patchpool.devices import in_turn, to_host
from patchpool.dictionary.words import Dictionary, Points
from patchpool.grids import Grid, View
from patchpool.settings.codes import CodeSettings


@dataclass
class Coder:
    settings: CodeSettings

    def __call__(self, view: View, dictionary: Dictionary) -> View:
        def code() -> View:
            return [
                grid
                for points in dictionary.prepare(view)
                for grid in self._code(points, dictionary)
            ]

        return in_turn(dictionary.device_for(view), code)

    def _code(self, points: Points, dictionary: Dictionary) -> View:
        neighbours = min(self.settings.neighbours, len(dictionary.centres))
        words, distances = map(to_host, dictionary.codebook.nearest(points.values, neighbours))
        # For unit-length descriptors the energy is 1 and this is the paper's beta.
        codes = soft_assign(words, distances, self.settings.beta / float(dictionary.energy))
        coded, start = [], 0
        for grid in points.grids:
            rows, columns = grid.values.shape[:2]
            values = codes[start : start + rows * columns].reshape(rows, columns, -1)
            coded.append(Grid(values, grid.frame))
            start += rows * columns
        return coded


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
