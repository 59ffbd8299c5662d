"""Join two encodings, with the weights that cross-validate best."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from patchpool.engine.data import Data, Labels
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.kernels.float16 import widen
from patchpool.kernels.lda import scaled_C
from patchpool.kernels.problem import Problem, gram
from patchpool.kernels.validation import Training, Trial, average, validate
from patchpool.runtime import parallel

_SHARES = (0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0)
_MOST_IMAGES = 2000  # Enough to choose one number by, and the Gram matrices stay small.
_C = 3.0  # For vectors of unit length.


@dataclass(kw_only=True, eq=False)
class Settings:
    share: Annotated[float, Ge(0), Le(1)] | Literal["auto"] = "auto"
    judge: Literal["svm", "lda"] = "svm"
    standardise: bool = False


class Fusion(Step):
    Settings = Settings
    reads, writes, revision = ("vectors", "other"), "vectors", 3
    is_refitted = False  # One number is too little to flatter the training images.
    is_stored = False

    share: np.ndarray
    """(): the second encoding's share of the squared length. At 0 it drops out; at 1 the first."""
    first_centre: np.ndarray | None = None
    second_centre: np.ndarray | None = None
    """Each encoding's mean over the training images."""
    spreads: np.ndarray | None = None
    """(2,): each encoding's root mean square distance from its mean."""

    def fit(self, labels: Labels, first: Data, second: Data) -> None:
        settings, labels = self.settings, labels[some := _judges(labels.values)]
        parts = cache(lambda: _unmirrored(first[some], second[some]))
        if settings.standardise:
            self._measure_spreads(*parts())
        if settings.share != "auto":
            self.share = np.asarray(float(settings.share))
        else:
            self.share = np.asarray(self._choose(labels, parts) if labels.can_be_judged else 0.5)

    def transform(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        scales = np.sqrt(np.array([1 - self.share, self.share], np.float32))
        first, second = self._standardised(first, second)
        return np.concatenate([scales[0] * first, scales[1] * second])

    trace = transform

    def about(self, first: Data, second: Data) -> dict[str, Any]:
        if "parts" in first.about and "parts" in second.about:
            return {"parts": first.about["parts"] + second.about["parts"]}
        return {}

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.engine.stores import run_step

        share = run_step(stage).read("share").mean()
        print(f"{stage.address}: `other` gets a share of {share:.2f}")

    def _measure_spreads(self, *parts: np.ndarray) -> None:
        centres = [part.mean(axis=0, dtype=np.float32) for part in parts]
        squares = [
            np.mean([np.vecdot(gap := widen(row) - centre, gap) for row in part])
            for part, centre in zip(parts, centres, strict=True)
        ]
        self.first_centre, self.second_centre = centres
        self.spreads = np.sqrt([square or 1 for square in squares], dtype=np.float32)

    def _choose(self, labels: Labels, parts: Callable[[], list[np.ndarray]]) -> float:
        """The candidate shares, averaged by how well each does on held-out folds."""
        C = scaled_C(len(labels.values)) if self.settings.standardise else _C

        def trial(fold: int, one: np.ndarray, two: np.ndarray) -> Trial:
            def scores(share: float) -> np.ndarray:
                problem = Problem((1 - share) * one + share * two + 1, is_gram=True)
                return Training(problem, labels.values, self.settings.judge).score(out, [C])[0]

            out = labels.folds == fold
            return out, np.array(list(parallel.imap(scores, _SHARES)))

        if labels.fair_folds:
            trials = [
                trial(fold, *self._grams(*_unmirrored(*labels.inputs_without(fold))))
                for fold in labels.fair_folds
            ]
        else:
            both = self._grams(*parts())
            trials = [trial(fold, *both) for fold in np.unique(labels.folds)]
        return average(validate(_SHARES, trials, labels.values))

    def _standardised(self, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
        if self.spreads is None:
            return [first, second]
        centres: Any = self.first_centre, self.second_centre
        parts = zip((first, second), centres, self.spreads, strict=True)
        return [(widen(part) - centre) / spread for part, centre, spread in parts]

    def _grams(self, first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
        return list(map(gram, self._standardised(first, second)))


def _unmirrored(*parts: Data) -> list[np.ndarray]:
    return [part.stack()[:, 0] for part in parts]


def _judges(labels: np.ndarray) -> np.ndarray:
    """The positions of the images to choose by: all, or of very many, the first of each class."""
    each = max(5, _MOST_IMAGES // (labels.max() + 1)) if len(labels) > _MOST_IMAGES else None
    return np.sort(np.hstack([np.flatnonzero(labels == c)[:each] for c in np.unique(labels)]))
