"""An entry of `reductions`: Tensor Sketch, selection by mutual information, or both in turn."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from patchpool.settings.values import Count, Seed


@dataclass(kw_only=True, eq=False)
class ReductionSettings:
    sketch: Annotated[int, Ge(3)] | None = None
    select: Count | None = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        if not (self.sketch or self.select):
            raise ValueError("set `sketch`, `select` or both")
        if self.sketch and self.select and self.select > self.sketch:
            raise ValueError("`select` cannot keep more values than `sketch` makes")
