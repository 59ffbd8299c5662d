"""The section `split`: which images train and which test."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

from patchpool.settings.values import Count, Seed


@dataclass(kw_only=True, eq=False)
class SplitSettings:
    train_per_class: Count | None = None
    test_per_class: Count | None = None
    train_fraction: Annotated[float, Gt(0), Lt(1)] = 0.7
    repeats: Annotated[int, Ge(1), Le(100)] = 1
    copies: Literal["near", "exact"] = "near"
    seed: Seed = 0
