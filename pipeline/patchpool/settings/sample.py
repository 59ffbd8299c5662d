"""An entry of `sample`: a generated set of synthetic images."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from patchpool.settings.values import Seed


@dataclass(kw_only=True, eq=False)
class SampleSettings:
    classes: Annotated[int, Ge(2), Le(8)] = 6
    per_class: Annotated[int, Ge(2)] = 60
    size: Annotated[int, Ge(64), Le(1024)] = 128
    seed: Seed = 0
