"""An entry of `summaries`: one vector for each image, with no dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, MinLen


@dataclass(kw_only=True, eq=False)
class SummarySettings:
    pooling: Literal["token", "mean", "bilinear"] = "token"
    grids: Annotated[Sequence[Annotated[int, Ge(0)]], MinLen(1)] | None = None
