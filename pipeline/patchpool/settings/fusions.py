"""An entry of `fusions`: two encodings joined, with weights."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le


@dataclass(kw_only=True, eq=False)
class FusionSettings:
    share: Annotated[float, Ge(0), Le(1)] | Literal["auto"] = "auto"
    judge: Literal["svm", "lda"] = "svm"
