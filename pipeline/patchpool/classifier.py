"""The classifier: linear, with balanced classes, C by cross-validation, and probabilities."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from patchpool.halves import widen
from patchpool.linear.lda import lda_path
from patchpool.linear.problem import Problem
from patchpool.linear.svm import svm_path
from patchpool.progress import track
from patchpool.settings.classifiers import ClassifierSettings

_CANDIDATES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_SOLVERS = {"svm": svm_path, "lda": lda_path}


class Validation(NamedTuple):
    """How one value of C did on training images that were held out in turn."""

    loss: float
    C: float
    sharpness: float
    scores: np.ndarray


@dataclass
class Classifier:
    settings: ClassifierSettings
    weights: np.ndarray
    """(classes, dimension)"""
    biases: np.ndarray
    """(classes,)"""
    C: np.ndarray
    """(): the value used."""
    sharpness: np.ndarray
    """(): probabilities are the softmax of the scores times this."""

    @classmethod
    def fit(
        cls,
        settings: ClassifierSettings,
        vectors: np.ndarray,
        labels: np.ndarray,
        folds: np.ndarray,
    ) -> tuple[Self, np.ndarray]:
        """Fit on `vectors` (n, views, dimension); an image's views share its label and fold.

        Also returns each image's probabilities (n, classes) from the fold that left it out.
        """
        vectors = (vectors if settings.flips else vectors[:, :1]).reshape(-1, vectors.shape[2])
        training = Training(settings, Problem.of(vectors), labels, folds)
        best = training.validate()
        [solution] = training.solve(training.members, training.balance, [best.C])
        weights, biases = solution.hyperplanes(vectors)
        scale, shift = training.recalibration(solution.scores, training.balance > 0)
        weights, biases = weights * scale, (biases[:, None] * scale + shift)[:, 0]
        fitted = cls(settings, weights, biases, np.asarray(best.C), np.asarray(best.sharpness))
        return fitted, softmax(best.sharpness * best.scores)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """Scores (n, classes), averaged over the views of `vectors` (n, views, dimension)."""
        views = vectors if self.settings.flips else vectors[:, :1]
        return widen(views).mean(axis=1) @ self.weights.T + self.biases

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * self.scores(vectors))


class Training:
    """A training set, with one row of the problem for each view of each image."""

    def __init__(
        self, settings: ClassifierSettings, problem: Problem, labels: np.ndarray, folds: np.ndarray
    ) -> None:
        self.settings, self.labels = settings, labels
        self.solve = partial(_SOLVERS[settings.method], problem)
        self.views = len(problem.rows) // len(labels)
        sizes = np.bincount(labels)
        self.members = np.arange(len(sizes))[:, None] == labels.repeat(self.views)
        self.balance = (sizes.mean() / sizes[labels]).repeat(self.views)
        self.folds = folds.repeat(self.views)

    def validate(self) -> Validation:
        """Cross-validate the C that is set, or else every candidate, and return the best."""
        candidates = _CANDIDATES if self.settings.C == "auto" else (self.settings.C,)
        held_out = np.zeros((len(candidates), *self.members.shape), np.float32)
        for fold in track(np.unique(self.folds), "cross-validation"):
            seen = self.folds != fold
            solutions = self.solve(self.members, self.balance * seen, candidates)
            for (_, scores, _), unseen_scores in zip(solutions, held_out, strict=True):
                scale, shift = self.recalibration(scores, seen)
                unseen_scores[:, ~seen] = scores[:, ~seen] * scale + shift
        by_image = held_out.reshape(*held_out.shape[:2], -1, self.views).mean(axis=3)
        trials = []
        for C, scores in zip(candidates, by_image, strict=True):
            sharpness, loss = calibrate(scores.T, self.labels)
            trials.append(Validation(loss, C, sharpness, scores.T))
        return min(trials, key=lambda trial: trial.loss)

    def recalibration(self, scores: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scale and shift (classes, 1) that put the median negative at -1 and positive at +1."""
        scale, shift = np.ones((len(scores), 1), np.float32), np.zeros((len(scores), 1), np.float32)
        if self.settings.recalibrate:
            for c, (row, member) in enumerate(
                zip(scores[:, seen], self.members[:, seen], strict=True)
            ):
                if member.any() and not member.all():
                    low, high = np.median(row[~member]), np.median(row[member])
                    if high - low > 1e-6:
                        scale[c], shift[c] = 2 / (high - low), -(high + low) / (high - low)
        return scale, shift


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def calibrate(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The factor on `scores` (n, classes) whose softmax fits `labels` best, and its log loss.

    Classes count equally. As in Platt's method the targets stop short of certainty, so that a
    small training set without mistakes does not promise 100%.
    """
    sizes, doubt = np.bincount(labels), 1 / (len(labels) + 2)
    weights = 1 / (sizes[labels] * len(sizes))
    scores = scores - scores.max(axis=1, keepdims=True)
    target = (1 - doubt) * scores[np.arange(len(labels)), labels] + doubt * scores.mean(axis=1)
    low, high = 1e-2, 1e3
    for _ in range(16):  # The loss is convex in the factor: bisect on its slope.
        factor = (low * high) ** 0.5
        slope = weights @ (np.vecdot(softmax(factor * scores), scores) - target)
        low, high = (low, factor) if slope > 0 else (factor, high)
    return factor, float(weights @ (np.log(np.exp(factor * scores).sum(axis=1)) - factor * target))
