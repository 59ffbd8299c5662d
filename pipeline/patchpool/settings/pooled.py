"""An entry of `pooled`: the maximum response in each region."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, MinLen


@dataclass(kw_only=True, eq=False)
class PoolingSettings:
    levels: Annotated[Sequence[Annotated[int, Ge(0)]], MinLen(1)] = (0, 2, 4)
