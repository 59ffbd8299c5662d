"""Xu et al.'s pooling regions: a tree for each word and each kind of observation window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le, MinLen

from patchpool.engine.data import Data, Labels
from patchpool.engine.step import Step
from patchpool.kernels.forest import grow_forest
from patchpool.kernels.trees import pyramid
from patchpool.kernels.windows import Window


@dataclass(kw_only=True, eq=False)
class Settings:
    cuts: Literal["learned", "fixed"] = "learned"
    windows: Annotated[Sequence[str], MinLen(1)] = ("1x1",)
    depth: Annotated[int, Ge(0), Le(8)] = 4
    min_points: Annotated[int, Ge(2)] = 10

    def __post_init__(self) -> None:
        for window in self.windows:
            Window.parse(window)


class Regions(Step):
    Settings = Settings
    reads, writes = ("codes",), "regions"

    cuts: np.ndarray
    """(windows, words, 2**depth - 1, 3), as `kernels.trees` describes them."""

    @property
    def uses_labels(self) -> bool:
        return self.settings.cuts == "learned"

    def fit(self, labels: Labels, codes: Data) -> None:
        settings, words = self.settings, codes.about["words"]
        self.cuts = np.empty((len(settings.windows), words, 2**settings.depth - 1, 3))
        for trees, window in zip(self.cuts, map(Window.parse, settings.windows), strict=True):
            if self.uses_labels:
                limits = settings.depth, settings.min_points
                trees[:] = grow_forest(codes, labels.values, words, window, *limits)
            else:
                trees[:] = pyramid(settings.depth)
