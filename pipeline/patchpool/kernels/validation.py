"""Linear classifiers with balanced classes: cross-validating them, and their probabilities."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from patchpool.kernels.lda import lda_path
from patchpool.kernels.problem import Problem, Solution
from patchpool.kernels.svm import svm_path

_SOLVERS = {"svm": svm_path, "lda": lda_path}
_LEAST_FACTOR = 1e-4

Trial = tuple[np.ndarray, np.ndarray]
"""Which images were held out, and each candidate's scores (candidates, classes, those images)."""


class Validation(NamedTuple):
    """How one candidate did on training images that were held out in turn."""

    loss: float
    choice: float
    sharpness: float
    judged: np.ndarray
    """Which images were held out at all."""
    probabilities: np.ndarray
    """(judged images, classes)"""


def validate(
    candidates: Sequence[float], trials: Iterable[Trial], labels: np.ndarray
) -> list[Validation]:
    """How each candidate did. An image whose whole class was held out with it is not judged."""
    scores = np.zeros((len(candidates), labels.max() + 1, len(labels)), np.float32)
    judged, results = np.zeros(len(labels), bool), []
    for out, found in trials:
        scores[..., out], judged[out] = found, np.isin(labels[out], labels[~out])
    for candidate, own in zip(candidates, scores[..., judged].mT, strict=True):
        sharpness, loss = calibrate(own, labels[judged])
        results.append(Validation(loss, candidate, sharpness, judged, softmax(sharpness * own)))
    return results


def choose(results: Sequence[Validation]) -> Validation:
    """The candidate whose held-out scores have the least log loss."""
    return min(results, key=lambda result: result.loss)


def average(results: Sequence[Validation]) -> float:
    """The candidates' mean, weighted by likelihood. Few images pull it to the middle."""
    losses = np.array([result.loss * result.judged.sum() for result in results])
    return float(softmax(-losses) @ [result.choice for result in results])


class Training:
    """A training set, with one row of the problem for each view of each image.

    An image whose label is -1 is scored, but not learned from.
    """

    def __init__(
        self,
        problem: Problem,
        labels: np.ndarray,
        method: str,
        recalibrates: bool = False,
        classes: int = 0,
    ) -> None:
        self.solve, self._recalibrates = partial(_SOLVERS[method], problem), recalibrates
        self._views = len(problem.rows) // len(labels)
        sizes = np.bincount(labels[labels >= 0], minlength=classes)
        self.members = np.arange(len(sizes))[:, None] == labels.repeat(self._views)
        self.balance = (sizes.mean() / np.maximum(sizes, 1)) @ self.members

    def fit(self, C: float) -> Solution:
        [solution] = self.solve(self.members, self.balance, [C])
        return solution

    def score(self, out: np.ndarray, Cs: Sequence[float]) -> np.ndarray:
        """For each of `Cs`, the scores (classes, n) of the images `out`, learned from the rest."""
        seen, found = ~out.repeat(self._views), []
        for _, scores, _ in self.solve(self.members, self.balance * seen, Cs):
            scale, shift = self.recalibration(scores, seen)
            found.append((scores[:, ~seen] * scale + shift).astype(np.float32))
        return np.reshape(found, (len(Cs), len(self.members), -1, self._views)).mean(axis=3)

    def recalibration(self, scores: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scale and shift (classes, 1) that put the median negative at -1 and positive at +1."""
        scale, shift = np.ones((len(scores), 1), np.float32), np.zeros((len(scores), 1), np.float32)
        if self._recalibrates:
            for c, (row, member) in enumerate(
                zip(scores[:, seen], self.members[:, seen], strict=True)
            ):
                if member.any() and not member.all():
                    low, high = np.median(row[~member]), np.median(row[member])
                    if high - low > 1e-6:
                        scale[c], shift[c] = 2 / (high - low), -(high + low) / (high - low)
        return scale, shift


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(-1)[..., None])
    return odds / odds.sum(-1)[..., None]


def calibrate(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The factor on `scores` (n, classes) whose softmax fits `labels` best, and its log loss.

    Classes count equally, but for tiny ones: what becomes of them says little about the rest. As in
    Platt's method the targets stop short of certainty, so that a small training set without
    mistakes does not promise 100%. With no images at all, nothing is promised.
    """
    if not len(labels):
        return _LEAST_FACTOR, 0.0
    sizes, doubt = np.bincount(labels), 1 / (len(labels) + 2)
    usual = min(np.median(sizes[sizes > 0]), 10)
    weights = ((sizes >= min(3, usual)) / np.maximum(sizes, usual))[labels]
    weights /= weights.sum()
    scores = scores - scores.max(axis=1, keepdims=True)
    target = (1 - doubt) * scores[np.arange(len(labels)), labels] + doubt * scores.mean(axis=1)
    low, high = _LEAST_FACTOR, 1e3
    for _ in range(18):  # The loss is convex in the factor: bisect on its slope.
        factor = (low * high) ** 0.5
        slope = weights @ (np.vecdot(softmax(factor * scores), scores) - target)
        low, high = (low, factor) if slope > 0 else (factor, high)
    return factor, float(weights @ (np.log(np.exp(factor * scores).sum(axis=1)) - factor * target))
