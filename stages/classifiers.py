"""Train a linear classifier on each split, measure it, and answer for the unlabelled photos."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Lt

from patchpool.engine.data import Data, Labels
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.engine.values import Positive
from patchpool.kernels import certainty
from patchpool.kernels.certainty import CHECK, SURE, UNKNOWN, Answers
from patchpool.kernels.float16 import narrow, widen
from patchpool.kernels.heads import Head, Recipe, fit_head, with_unlabelled
from patchpool.kernels.lda import scaled_C
from patchpool.kernels.validation import softmax
from patchpool.runtime import parallel

_CANDIDATES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
_FEW_LABELS = 8  # In the usual class. With more, unlabelled images add nothing.
_MOST_EXEMPLARS = 5000
_ALL = slice(None)


@dataclass(kw_only=True, eq=False)
class Settings:
    method: Literal["svm", "lda"] = "svm"
    C: Positive | Literal["auto", "scaled"] = 1.0
    recalibrate: bool = False
    flips: bool = True
    closer: Literal["unsure", "always"] = "unsure"
    unlabelled: Literal["auto", "ignore"] = "auto"
    sure: Annotated[float, Ge(0.5), Lt(1)] = 0.98


class Classifier(Step):
    Settings = Settings
    reads, writes, offers, revision = ("vectors",), "classifiers", ("findings",), 3
    uses_labels, final_only = True, ("exemplars",)
    dvc = {
        "deps": ["data/dataset/labels.zarr"],
        "outs": [
            "data/findings/classifiers/${key}.zarr",
            *(f"results/${{key}}/{name}.csv" for name in ("unlabelled", "next", "suspects")),
        ],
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

    early: np.ndarray | None = None
    """(dimension,): which values need no closer look, if only some do."""
    early_weights: np.ndarray | None = None
    early_biases: np.ndarray | None = None
    """A classifier on those values alone, with its sharpness built in."""
    enough: np.ndarray | None = None
    """(): its answer stands if it leads by this much."""
    sure_score: np.ndarray | None = None
    """(): answers are sure from this probability on."""
    exemplars: np.ndarray | None = None
    """(training images, at most 1,024): sketches of their early values."""
    strange: np.ndarray | None = None
    """(): an image is unknown beyond this squared distance from every exemplar."""

    def fit(self, labels: Labels, vectors: Data) -> None:
        """An image's views share its label and fold. Leaves in `_head` what is not stored, such as
        each image's probabilities from the fold that held it out."""
        stacked = vectors.stack()
        parts = vectors.about.get("parts", [])
        if len({is_late for _, is_late in parts}) == 2 and labels.classes > 1:
            self.early = np.concatenate([np.full(length, not late) for length, late in parts])
        some = np.arange(len(stacked))[:: -(-len(stacked) // _MOST_EXEMPLARS)]
        self.exemplars = narrow(self.sketches(Data.of(stacked)[some]))
        self.strange = np.asarray(
            certainty.strange_threshold(widen(self.exemplars), labels.folds[some])
        )

        head = self._with_unlabelled(self._fit_head(labels, stacked), labels, stacked)
        self.weights, self.biases = head.weights, head.biases
        self.C, self.sharpness = np.asarray(head.C), np.asarray(head.sharpness)
        if self.early is not None:
            head = self._fit_early(head, labels, stacked)

        is_fair = np.isin(labels.folds, labels.fair_folds or labels.folds)
        fair = is_fair & head.held_out.any(axis=1) & labels.can_be_judged
        chances, truth = head.held_out[fair], labels.values[fair]
        right = chances.argmax(axis=1) == truth
        self.sure_score = np.asarray(
            certainty.sure_threshold(chances.max(axis=1), right, self.settings.sure)
        )
        self._head = head

    def scores(self, vectors: Data) -> np.ndarray:
        """Scores (n, classes) from all looks, averaged over each image's views."""
        return self._each(vectors, lambda batch: self._mean(batch) @ self.weights.T + self.biases)

    def probabilities(self, vectors: Data) -> np.ndarray:
        return self._each(vectors, lambda batch: self._probabilities(self._mean(batch)))

    def needs_more(self, vectors: Data) -> np.ndarray:
        """For which images the first look is not enough. Only early values are read."""
        return self._each(vectors, lambda batch: self._first_look(self._mean(batch))[1]).ravel()

    def answers(self, vectors: Data) -> Answers:
        def answer(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self._probabilities(self._mean(batch)), self._sketch(batch)

        found = parallel.imap(answer, self._batches(vectors))
        chances, sketches = map(np.concatenate, zip(*found, strict=True))
        status = np.full(len(chances), CHECK, np.int8)
        if self.exemplars is not None and len(self.biases) > 1:  # Early models have none.
            status[chances.max(axis=1) >= self.sure_score] = SURE
            status[self._are_strange(sketches)] = UNKNOWN
        return Answers(chances, status, sketches)

    def sketches(self, vectors: Data) -> np.ndarray:
        """Short stand-ins for the vectors, at about the same distances from each other."""
        return self._each(vectors, self._sketch)

    def trace(self, vector: Any, glanced: Any) -> Any:
        """`glanced` is the vector with stand-ins for the grids that can wait."""
        if self.early is None or self.enough == np.inf:
            return self._whole_look(vector)
        first = self._early_look(glanced[np.flatnonzero(self.early)])
        return np.where(certainty.lead(first) < self.enough, self._whole_look(vector), first)

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.report.judging import fit_and_judge

        fit_and_judge(stage)

    def _fit_head(self, labels: Labels, stacked: np.ndarray, columns: Any = _ALL) -> Head:
        settings = self.settings

        def rows(views: np.ndarray) -> np.ndarray:
            used = views[:, : None if settings.flips else 1, columns]
            return used.reshape(-1, used.shape[2])

        Cs = {"auto": _CANDIDATES, "scaled": [scaled_C(len(stacked))]}.get(settings.C, [settings.C])
        return fit_head(
            Recipe(settings.method, Cs, settings.recalibrate, labels.is_final and columns is _ALL),
            *(rows(stacked), labels.values, labels.folds, labels.fair_folds),
            rows_without=lambda fold: rows(labels.inputs_without(fold)[0].stack()),
        )

    def _with_unlabelled(self, head: Head, labels: Labels, stacked: np.ndarray) -> Head:
        are_few = 2 <= np.median(np.bincount(labels.values)) < _FEW_LABELS
        is_open = labels.can_be_judged and not labels.fair_folds
        if self.settings.unlabelled == "auto" and are_few and is_open:
            for data in (data for data in labels.unlabelled() if len(data) > len(stacked)):
                others = data.stack()
                others = others[~self._are_strange(self.sketches(Data.of(others)))]
                if len(others) <= len(stacked):
                    break
                rows = np.concatenate([stacked[:, 0], others[:, 0]])
                return with_unlabelled(
                    head, self.settings.method, rows, labels.values, labels.folds
                )
        return head

    def _fit_early(self, head: Head, labels: Labels, stacked: np.ndarray) -> Head:
        """Returns `head` with the held-out answers that stopping early would give."""
        first, judged = self._fit_head(labels, stacked, self.early), head.held_out.any(axis=1)
        self.early_weights = np.float32(first.sharpness) * first.weights
        self.early_biases = np.float32(first.sharpness) * first.biases
        self.enough = np.asarray(np.inf)
        if self.settings.closer == "unsure" and not head.unlabelled:
            self.enough[()] = certainty.enough_threshold(
                first.held_out[judged], head.held_out[judged]
            )
        stops = certainty.lead(first.held_out) >= self.enough
        return head._replace(held_out=np.where(stops[:, None], first.held_out, head.held_out))

    def _each(self, vectors: Data, work: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate(list(map(work, self._batches(vectors))))

    def _batches(self, vectors: Data) -> Iterable[np.ndarray]:
        return vectors.batches() if len(vectors) else [np.empty((0, 1, self.weights.shape[1]))]

    def _mean(self, batch: np.ndarray) -> np.ndarray:
        return widen(batch[:, : None if self.settings.flips else 1]).mean(axis=1)

    def _sketch(self, batch: np.ndarray) -> np.ndarray:
        return certainty.sketch(
            widen(batch[:, 0] if self.early is None else batch[:, 0, self.early])
        )

    def _are_strange(self, sketches: np.ndarray) -> np.ndarray:
        return certainty.nearest_distances(sketches, self._exemplars) > self.strange

    @cached_property
    def _exemplars(self) -> np.ndarray:
        assert self.exemplars is not None
        return widen(self.exemplars)

    def _first_look(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its probabilities, and whether each image needs more than that."""
        if self.early is None:
            return np.zeros((len(rows), 1), np.float32), np.ones(len(rows), bool)
        chances = self._early_look(rows[:, self.early])
        return chances, certainty.lead(chances) < self.enough

    def _early_look(self, values: np.ndarray) -> np.ndarray:
        assert self.early_weights is not None
        return softmax(values @ self.early_weights.T + self.early_biases)

    def _whole_look(self, rows: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * (rows @ self.weights.T + self.biases))

    def _probabilities(self, rows: np.ndarray) -> np.ndarray:
        first, needs_more = self._first_look(rows)
        return np.where(needs_more[:, None], self._whole_look(rows), first)
