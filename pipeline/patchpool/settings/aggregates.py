"""An entry of `aggregates`: Fisher vectors, VLAD, or both."""

from dataclasses import dataclass
from typing import Literal


@dataclass(kw_only=True, eq=False)
class AggregateSettings:
    encoding: Literal["fisher", "vlad", "vlad_fv"] = "vlad_fv"
    balance: bool = False
