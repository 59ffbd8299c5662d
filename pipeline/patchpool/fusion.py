"""Joining two encodings, with the weights that cross-validate best."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from patchpool import parallel
from patchpool.classifier import Training
from patchpool.halves import widen
from patchpool.linear.problem import Problem, gram
from patchpool.settings.classifiers import ClassifierSettings
from patchpool.settings.fusions import FusionSettings

_SHARES = (0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0)
_MOST_IMAGES = 4000  # Enough to choose one number by, and the Gram matrices stay small.


@dataclass
class Fusion:
    settings: FusionSettings
    share: np.ndarray
    """(): the second encoding's share of the squared length. At 0 it drops out; at 1 the first."""

    @classmethod
    def fit(
        cls,
        settings: FusionSettings,
        first: np.ndarray,
        second: np.ndarray,
        labels: np.ndarray,
        folds: np.ndarray,
    ) -> Self:
        """Learn from two sets of vectors (n, views, dimension) of the same images."""
        if settings.share != "auto":
            return cls(settings, np.asarray(float(settings.share)))
        one, two = gram(first[:, 0]), gram(second[:, 0])
        judge = ClassifierSettings(method=settings.judge, C=3.0)

        def loss(share: float) -> float:
            problem = Problem((1 - share) * one + share * two + 1, is_gram=True)
            return Training(judge, problem, labels, folds).validate().loss

        return cls(settings, np.asarray(_SHARES[np.argmin(list(parallel.imap(loss, _SHARES)))]))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Join one image's vectors (views, dimension). A single view serves for both."""
        views, share = max(len(first), len(second)), np.float32(self.share)
        parts = (np.sqrt(1 - share) * widen(first), np.sqrt(share) * widen(second))
        return np.hstack([np.broadcast_to(part, (views, part.shape[1])) for part in parts])


def judges(labels: np.ndarray) -> np.ndarray:
    """The positions of the images to choose by: all, or of very many, the first of each class."""
    each = max(5, _MOST_IMAGES // (labels.max() + 1)) if len(labels) > _MOST_IMAGES else None
    return np.sort(np.hstack([np.flatnonzero(labels == c)[:each] for c in np.unique(labels)]))
