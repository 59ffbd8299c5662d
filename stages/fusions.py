"""Join two encodings, with the weights that cross-validate best."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from patchpool.engine.data import Data, Labels
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.kernels.problem import Problem, gram
from patchpool.kernels.validation import Training, choose
from patchpool.runtime import parallel

_SHARES = (0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0)
_MOST_IMAGES = 4000  # Enough to choose one number by, and the Gram matrices stay small.
_C = 3.0


@dataclass(kw_only=True, eq=False)
class Settings:
    share: Annotated[float, Ge(0), Le(1)] | Literal["auto"] = "auto"
    judge: Literal["svm", "lda"] = "svm"


class Fusion(Step):
    Settings = Settings
    reads, writes, revision = ("vectors", "other"), "vectors", 2
    is_refitted = False  # One number of seven is too little to flatter the training images.

    share: np.ndarray
    """(): the second encoding's share of the squared length. At 0 it drops out; at 1 the first."""

    def fit(self, labels: Labels, first: Data, second: Data) -> None:
        if self.settings.share != "auto":
            self.share = np.asarray(float(self.settings.share))
            return
        labels = labels[some := _judges(labels.values)]

        def grams(*parts: Data) -> list[np.ndarray]:
            return [gram(part.stack()[:, 0]) for part in parts]

        def trial(fold: int, one: np.ndarray, two: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            def scores(share: float) -> np.ndarray:
                problem = Problem((1 - share) * one + share * two + 1, is_gram=True)
                return Training(problem, labels.values, self.settings.judge).score(out, [_C])[0]

            out = labels.folds == fold
            return out, np.array(list(parallel.imap(scores, _SHARES)))

        if labels.fair_folds:
            trials = [trial(f, *grams(*labels.inputs_without(f))) for f in labels.fair_folds]
        else:
            both = grams(first[some], second[some])
            trials = [trial(fold, *both) for fold in np.unique(labels.folds)]
        self.share = np.asarray(choose(_SHARES, trials, labels.values).choice)

    def transform(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        share = np.float32(self.share)
        return np.concatenate([np.sqrt(1 - share) * first, np.sqrt(share) * second])

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.engine.stores import run_step

        print(f"{stage.address}: `other` gets the shares {run_step(stage).read('share').tolist()}")


def _judges(labels: np.ndarray) -> np.ndarray:
    """The positions of the images to choose by: all, or of very many, the first of each class."""
    each = max(5, _MOST_IMAGES // (labels.max() + 1)) if len(labels) > _MOST_IMAGES else None
    return np.sort(np.hstack([np.flatnonzero(labels == c)[:each] for c in np.unique(labels)]))
