"""An entry of `codes`: localised soft-assignment coding."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from patchpool.settings.values import Positive


@dataclass(kw_only=True, eq=False)
class CodeSettings:
    neighbours: Annotated[int, Ge(1), Le(16)] = 5
    beta: Positive = 10.0
