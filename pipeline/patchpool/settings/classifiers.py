"""An entry of `classifiers`: one-vs-rest linear SVMs, or linear discriminant analysis."""

from dataclasses import dataclass
from typing import Literal

from patchpool.settings.values import Positive


@dataclass(kw_only=True, eq=False)
class ClassifierSettings:
    method: Literal["svm", "lda"] = "svm"
    C: Positive | Literal["auto"] = 1.0
    recalibrate: bool = False
    flips: bool = True
