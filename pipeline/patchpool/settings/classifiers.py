"""An entry of `classifiers`: one-vs-rest linear SVMs."""

from dataclasses import dataclass
from typing import Literal

from patchpool.settings.values import Positive


@dataclass(kw_only=True, eq=False)
class ClassifierSettings:
    C: Positive | Literal["auto"] = 1.0
    recalibrate: bool = False
    flips: bool = True
