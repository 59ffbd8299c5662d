"""Pool every image's codes in the regions of each word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, MinLen

from patchpool.engine.step import Entry, Step
from patchpool.kernels.grids import View
from patchpool.kernels.normalise import unit_length
from patchpool.kernels.pooling import pool
from patchpool.kernels.windows import Window

from .regions import Regions


@dataclass(kw_only=True, eq=False)
class Settings:
    levels: Annotated[Sequence[Annotated[int, Ge(0)]], MinLen(1)] = (0, 2, 4)


class Pooler(Step):
    Settings = Settings
    reads, writes = ("codes", "regions"), "vectors"

    def transform(self, codes: View, regions: Regions) -> np.ndarray:
        """A unit vector, ordered by window, then word, then node."""
        trees = zip(map(Window.parse, regions.settings.windows), regions.cuts, strict=True)
        maxima = [pool(codes, window, cuts, self.settings.levels) for window, cuts in trees]
        return unit_length(np.concatenate(maxima, axis=None))

    @classmethod
    def check(cls, settings: Any, reads: Mapping[str, Entry]) -> str | None:
        if (deepest := max(settings.levels)) > reads["regions"].settings.depth:
            return f"for these `levels`, raise the depth of {reads['regions']} to {deepest}"
        return None
