"""An entry of `activations`: the descriptors that a pretrained network computes."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le

from patchpool.settings.values import Scales


@dataclass(kw_only=True, eq=False)
class ActivationSettings:
    backbone: str = "vgg16.tv_in1k"
    layer: str | None = None
    size: Annotated[int, Ge(64), Le(2048)] | None = None
    framing: Literal["stretch", "crop"] = "stretch"
    scales: Scales = (1.0,)
    flip: bool = False
    precision: Literal["mixed", "float32"] = "mixed"
