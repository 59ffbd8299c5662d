"""An entry of `regions`: observation windows, and the pooling regions of each word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from annotated_types import Ge, Le, MinLen

_SIDE = r"([1-9]\d*)(?:\(([1-9]\d*)\))?"


class Window(NamedTuple):
    """An observation window's size and step, in patches."""

    width: int
    step_x: int
    height: int
    step_y: int

    @classmethod
    def parse(cls, text: str) -> "Window":
        """Read the paper's notation `w(step) x h(step)`. A step left out is 1."""
        match = re.fullmatch(f"{_SIDE}[xX×*]{_SIDE}", text.replace(" ", ""))
        if not match:
            raise ValueError(
                f"{text!r} is no window: write WIDTH(STEP)xHEIGHT(STEP), as in 4(2)x4(2)"
            )
        return cls(*(int(number or 1) for number in match.groups()))


@dataclass(kw_only=True, eq=False)
class RegionSettings:
    cuts: Literal["learned", "fixed"] = "learned"
    windows: Annotated[Sequence[str], MinLen(1)] = ("1x1",)
    depth: Annotated[int, Ge(0), Le(8)] = 4
    min_points: Annotated[int, Ge(2)] = 10

    def __post_init__(self) -> None:
        for window in self.windows:
            Window.parse(window)
