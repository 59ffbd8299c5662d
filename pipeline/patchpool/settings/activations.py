"""An entry of `activations`: the descriptors that a pretrained network computes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le, MaxLen

from patchpool.settings.values import Scales


@dataclass(kw_only=True, eq=False)
class ActivationSettings:
    backbone: str = "vgg16.tv_in1k"
    layer: str | int | None = None
    token_layer: str | int | None = None
    size: Annotated[int, Ge(64), Le(2048)] | None = None
    framing: Literal["stretch", "crop", "keep"] = "stretch"
    scales: Scales = (1.0,)
    closer: Annotated[Sequence[Annotated[int, Ge(64), Le(2048)]], MaxLen(3)] = ()
    flip: bool = False
    precision: Literal["mixed", "float32"] = "mixed"
