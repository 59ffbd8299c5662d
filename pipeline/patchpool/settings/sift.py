"""An entry of `sift`: dense SIFT descriptors."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le

from patchpool.settings.values import Count, Scales


@dataclass(kw_only=True, eq=False)
class SiftSettings:
    patch: Annotated[int, Ge(8), Le(128)] = 16
    step: Count = 8
    measure: Literal["gradients", "colours"] = "gradients"
    root: bool = False
    window: Literal["flat", "gaussian"] = "flat"
    scales: Scales = (1.0,)
    flip: bool = False

    def __post_init__(self) -> None:
        if self.patch % 4:
            raise ValueError("`patch` must be a multiple of 4, since a patch is 4 × 4 bins")
