"""An entry of `dictionaries`: how descriptors are prepared, and the words learned from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, MinLen

from patchpool.settings.values import Count, Seed


@dataclass(kw_only=True, eq=False)
class DictionarySettings:
    pool_sizes: Annotated[Sequence[Count], MinLen(1)] = (1,)
    pool_stride: Count = 1
    weighting: Literal["none", "descriptors", "contributions"] = "none"
    unit_length: bool = False
    pca: Count | None = None
    coordinates: Annotated[float, Ge(0)] = 0.0
    method: Literal["kmeans", "gmm"] = "kmeans"
    words: Annotated[int, Ge(1), Le(65_536)] = 64
    samples: Count = 200_000
    rounds: Count = 20
    variance_floor: Annotated[float, Gt(0), Le(1)] = 1e-4
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.samples < self.words:
            raise ValueError("`samples` must be at least `words`")
