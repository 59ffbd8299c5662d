"""Vectors that need no dictionary: a backbone's own token, the mean, or second moments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, MinLen

from patchpool.engine.data import Data
from patchpool.engine.step import Entry, Step, lacks_values
from patchpool.errors import PatchpoolError
from patchpool.kernels.covariance import covariance_root, upper_half
from patchpool.kernels.float16 import widen
from patchpool.kernels.grids import Grid, View
from patchpool.kernels.normalise import signed_root, unit_length


@dataclass(kw_only=True, eq=False)
class Settings:
    pooling: Literal["token", "mean", "bilinear", "covariance"] = "token"
    grids: Annotated[Sequence[Annotated[int, Ge(0)]], MinLen(1)] | None = None
    apart: bool = False


class Summariser(Step):
    Settings = Settings
    reads, writes = ("descriptors",), "vectors"

    @classmethod
    def check(cls, settings: Any, reads: Mapping[str, Entry]) -> str | None:
        if settings.pooling != "token":
            return lacks_values(reads["descriptors"])
        if "token" not in reads["descriptors"].kind.offers:
            return "only a backbone has a token; set `pooling` to mean, bilinear or covariance"
        return None

    def apply(self, descriptors: Data) -> Iterator[Any]:
        is_enough = self.settings.pooling == "token"
        return super().apply(descriptors.tokens() if is_enough else descriptors)

    def transform(self, view: View) -> np.ndarray:
        """The chosen grids' unit summaries, averaged or side by side, at unit length."""
        parts = [unit_length(self._summarise(view[at])) for at in self._chosen(view)]
        return unit_length(np.concatenate(parts) if self.settings.apart else sum(parts))

    def trace(self, view: View) -> Any:
        if self.settings.pooling == "bilinear":
            raise NotImplementedError
        return self.transform(view)

    def about(self, descriptors: Data) -> dict[str, Any]:
        """`parts` has each stretch of the vector: its length, and whether its grids come late."""
        view = next(iter(descriptors[:1]))[0]
        late = [at in descriptors.about.get("late", ()) for at in self._chosen(view)]
        late = late if self.settings.apart else [any(late)]
        length = len(self.transform(view)) // len(late)
        return {"parts": [[length, is_late] for is_late in late]}

    def _chosen(self, view: View) -> Sequence[int]:
        if max(chosen := self.settings.grids or range(len(view))) >= len(view):
            raise PatchpoolError(f"`grids` counts from 0, and these descriptors have {len(view)}.")
        return chosen

    def _summarise(self, grid: Grid) -> np.ndarray:
        if self.settings.pooling == "token":
            if grid.token is None:
                raise PatchpoolError("Only a backbone has a token: use `pooling: mean` for SIFT.")
            return widen(grid.token)
        points = widen(grid.values).reshape(-1, grid.values.shape[-1])
        if self.settings.pooling == "mean":
            return points.mean(axis=0)
        if self.settings.pooling == "bilinear":
            return upper_half(signed_root(points.T @ points))
        salience = np.ones_like(points.sum(1)) if grid.salience is None else widen(grid.salience)
        return upper_half(covariance_root(points, np.sqrt(salience.reshape(-1))))
