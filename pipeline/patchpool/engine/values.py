"""Kinds of number that many keys share."""

from collections.abc import Sequence
from typing import Annotated

from annotated_types import Ge, Gt, Le, MinLen

Count = Annotated[int, Ge(1)]
Seed = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0), Le(1e9)]
Scales = Annotated[Sequence[Annotated[float, Gt(0), Le(4)]], MinLen(1)]
