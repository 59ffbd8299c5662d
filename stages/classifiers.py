"""Train a linear classifier on each split, and measure it on that split's test images."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from patchpool.engine.data import Data, Labels
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.engine.values import Positive
from patchpool.kernels.float16 import widen
from patchpool.kernels.problem import Problem
from patchpool.kernels.validation import Training, Trial, choose, softmax
from patchpool.runtime.progress import track
from patchpool.storage.learned import write_split
from patchpool.storage.splits import Splits

_CANDIDATES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


@dataclass(kw_only=True, eq=False)
class Settings:
    method: Literal["svm", "lda"] = "svm"
    C: Positive | Literal["auto"] = 1.0
    recalibrate: bool = False
    flips: bool = True


class Classifier(Step):
    Settings = Settings
    reads, writes, offers, revision = ("vectors",), "classifiers", ("findings",), 2
    uses_labels = True
    dvc = {
        "deps": ["data/dataset/labels.zarr"],
        "outs": ["data/findings/classifiers/${key}.zarr"],
        "metrics": [{"results/${key}/metrics.json": {"cache": False}}],
        "plots": [
            {
                "results/${key}/classes.csv": {
                    "cache": False,
                    "template": "bar_horizontal",
                    "x": "recall",
                    "y": "class",
                }
            },
            {
                "results/${key}/predictions.csv": {
                    "template": "confusion",
                    "x": "predicted",
                    "y": "label",
                }
            },
        ],
    }

    weights: np.ndarray
    """(classes, dimension)"""
    biases: np.ndarray
    """(classes,)"""
    C: np.ndarray
    """(): the value used."""
    sharpness: np.ndarray
    """(): probabilities are the softmax of the scores times this."""

    def fit(self, labels: Labels, vectors: Data) -> None:
        """An image's views share its label and fold. Leaves each image's probabilities from the
        fold that held it out in `_held_out`, which is not stored."""
        Cs = _CANDIDATES if self.settings.C == "auto" else (self.settings.C,)

        def trials(folds: Iterable[int], training: Callable[[int], Training]) -> Iterator[Trial]:
            for fold in track(folds, "cross-validation"):
                yield (out := labels.folds == fold), training(fold).score(out, Cs)

        def refitted(fold: int) -> Training:
            return self._training(labels, self._rows(*labels.inputs_without(fold)))

        results = []
        if labels.fair_folds:
            results.append(choose(Cs, trials(labels.fair_folds, refitted), labels.values))
        training = self._training(labels, rows := self._rows(vectors))
        if rest := np.setdiff1d(labels.folds, labels.fair_folds).tolist():
            Cs = (results[0].choice,) if results else Cs
            results.append(choose(Cs, trials(rest, lambda fold: training), labels.values))
        self.C, self.sharpness = np.asarray(results[0].choice), np.asarray(results[0].sharpness)
        self._held_out = np.zeros((len(vectors), labels.classes), np.float32)
        for result in results:
            self._held_out[result.judged] = result.probabilities

        [solution] = training.solve(training.members, training.balance, [results[0].choice])
        weights, biases = solution.hyperplanes(rows)
        scale, shift = training.recalibration(solution.scores, training.balance > 0)
        self.weights, self.biases = weights * scale, (biases[:, None] * scale + shift)[:, 0]

    def scores(self, vectors: Data) -> np.ndarray:
        """Scores (n, classes), averaged over each image's views."""
        stream, found = iter(vectors), [np.empty((0, len(self.biases)), np.float32)]
        while batch := list(islice(stream, 64)):
            views = np.array(batch)[:, : None if self.settings.flips else 1]
            found.append(widen(views).mean(axis=1) @ self.weights.T + self.biases)
        return np.concatenate(found)

    def probabilities(self, vectors: Data) -> np.ndarray:
        return softmax(self.sharpness * self.scores(vectors))

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.engine.stores import run_step
        from patchpool.report.files import write_results

        splits, findings = (
            Splits(stage.open("split")),
            stage.second_output(f"findings/{stage.name}"),
        )

        def test(split: int, step: Classifier, inputs: list[Data]) -> None:
            chances = np.zeros((len(splits.labels), len(splits.classes)), np.float32)
            chances[splits.train(split).samples] = step._held_out
            chances[splits.test(split).samples] = step.probabilities(
                inputs[0][splits.test(split).images]
            )
            predictions = {
                "predicted": chances.argmax(axis=1),
                "confidence": chances.max(axis=1),
                "label_probability": chances[np.arange(len(chances)), splits.labels],
                "C": step.C,
            }
            write_split(findings.draft, predictions, split, len(splits))

        findings.lineage = (store := run_step(stage, after_fit=test)).lineage
        sealed = findings.seal(dimension=store.array("weights").shape[2])
        write_results(stage.results, sealed, splits, stage.open("labels", shapes_output=False))

    def _rows(self, vectors: Data) -> np.ndarray:
        stacked = vectors.stack()
        return (stacked if self.settings.flips else stacked[:, :1]).reshape(-1, stacked.shape[2])

    def _training(self, labels: Labels, rows: np.ndarray) -> Training:
        settings = self.settings
        return Training(Problem.of(rows), labels.values, settings.method, settings.recalibrate)
