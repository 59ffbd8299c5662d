"""An entry of `finetune`: a backbone trained further as a bilinear CNN."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from patchpool.settings.values import Count, Positive, Seed


@dataclass(kw_only=True, eq=False)
class FinetuneSettings:
    backbone: str = "vgg16.tv_in1k"
    layer: str | int | None = None
    size: Annotated[int, Ge(64), Le(1024)] = 448
    head_epochs: Count = 30
    head_rate: Positive = 1.0
    head_decay: Annotated[float, Ge(0)] = 1e-8
    epochs: Count = 30
    rate: Positive = 0.01
    decay: Annotated[float, Ge(0)] = 1e-5
    batch: Count = 32
    patience: Count = 5
    flip: bool = False
    seed: Seed = 0
