"""Vectors that need no dictionary: a backbone's own token, the mean, or bilinear pooling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, MinLen

from patchpool.engine.data import Data
from patchpool.engine.step import Entry, Step
from patchpool.errors import PatchpoolError
from patchpool.kernels.float16 import widen
from patchpool.kernels.grids import Grid, View
from patchpool.kernels.normalise import signed_root, unit_length


@dataclass(kw_only=True, eq=False)
class Settings:
    pooling: Literal["token", "mean", "bilinear"] = "token"
    grids: Annotated[Sequence[Annotated[int, Ge(0)]], MinLen(1)] | None = None


class Summariser(Step):
    Settings = Settings
    reads, writes = ("descriptors",), "vectors"

    @classmethod
    def check(cls, settings: Any, reads: Mapping[str, Entry]) -> str | None:
        if settings.pooling == "token" and "token" not in reads["descriptors"].kind.offers:
            return "only a backbone has a token; set `pooling` to mean or bilinear"
        return None

    def apply(self, descriptors: Data) -> Iterator[Any]:
        is_enough = self.settings.pooling == "token"
        return super().apply(descriptors.tokens() if is_enough else descriptors)

    def transform(self, view: View) -> np.ndarray:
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
