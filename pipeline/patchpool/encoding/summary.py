"""Vectors that need no dictionary: a backbone's own token, the mean, or bilinear pooling."""

from dataclasses import dataclass

import numpy as np

from patchpool.encoding.normalise import signed_root, unit_length
from patchpool.errors import PatchpoolError
from patchpool.grids import Grid, View
from patchpool.halves import widen
from patchpool.settings.summaries import SummarySettings


@dataclass
class Summariser:
    settings: SummarySettings

    def __call__(self, view: View) -> np.ndarray:
        """The mean of the chosen grids' unit summaries, at unit length."""
        chosen = self.settings.grids or range(len(view))
        if max(chosen) >= len(view):
            raise PatchpoolError(f"`grids` counts from 0, and these descriptors have {len(view)}.")
        return unit_length(sum(unit_length(self._summarise(view[at])) for at in chosen))

    def _summarise(self, grid: Grid) -> np.ndarray:
        if self.settings.pooling == "token":
            if grid.token is None:
                raise PatchpoolError("Only a backbone has a token: use `pooling: mean` for SIFT.")
            return widen(grid.token)
        points = widen(grid.values).reshape(-1, grid.values.shape[2])
        if self.settings.pooling == "mean":
            return points.mean(axis=0)
        # The matrix is symmetric, so half of it, scaled, gives the same inner products.
        rows, columns = np.triu_indices(points.shape[1])
        products = signed_root((points.T @ points)[rows, columns])
        return products * np.where(rows == columns, np.float32(1), np.float32(2**0.5))
