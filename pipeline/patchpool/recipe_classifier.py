"""A whole recipe as one scikit-learn classifier."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from patchpool.datasets.copies import find_copies, thumbnail
from patchpool.datasets.decode import Reading, digest
from patchpool.datasets.sources import Source, as_list, load_image, measured
from patchpool.errors import PatchpoolError
from patchpool.estimators import describe, folds_for, number, reading_of
from patchpool.graph import EXTRACTORS, LEARNERS, Node, Unfitted, fit_graph, in_batches, step_class
from patchpool.model import Model
from patchpool.project.params import check_params
from patchpool.project.recipes import assign, default_recipe, load_recipe
from patchpool.project.wiring import Entry
from patchpool.settings.checking import did_you_mean
from patchpool.steps import upstream
from patchpool.stored.weights import weights_path


class ImageClassifier(ClassifierMixin, BaseEstimator):
    """Images to labels, in memory and without DVC.

    `recipe` is as for `patchpool init`, `classifier` one of its classifiers (by default the last),
    and `params` maps dotted keys such as `"dictionaries.words.words"` to other values. After `fit`,
    `model_.save(path)` writes a file for `patchpool predict`.
    """

    def __init__(
        self,
        recipe: str | None = None,
        classifier: str | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.recipe, self.classifier, self.params = recipe, classifier, params

    def fit(self, X: Iterable[Source], y: Any, groups: Sequence[Any] | None = None) -> Self:
        params = load_recipe(self.recipe or default_recipe())
        for key, value in (self.params or {}).items():
            assign(params, key, value)
        entries = {entry.name: entry for entry in check_params(params)}
        names = list(params["classifiers"])
        if (chosen := self.classifier or names[-1]) not in names:
            raise PatchpoolError(f"There is no classifier {chosen!r}.{did_you_mean(chosen, names)}")
        needed = upstream(f"classifiers/{chosen}", lambda name: entries[name].inputs)
        plan = {name: _plan(entries[name], entries) for name in needed}

        sources = as_list(X)
        self.classes_, labels = number(sources, y)
        reading = measured(reading_of(entries["dataset/images"].settings), sources)
        descriptors = {
            name: describe(node.step, sources, reading)
            for name, node in plan.items()
            if node.section in EXTRACTORS
        }
        photos = _photos(sources, reading, entries["split/split"].settings.copies)
        graph = fit_graph(plan, descriptors, labels, folds_for(photos, labels, groups))
        self.model_ = Model(graph, list(map(str, self.classes_)), reading)
        return self

    def predict_proba(self, X: Iterable[Source]) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def predict(self, X: Iterable[Source]) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _plan(entry: Entry, entries: Mapping[str, Entry]) -> Node:
    kind: Any = Unfitted if entry.section in LEARNERS else step_class(entry.section)
    weights = entry.inputs.get("weights")
    if weights in entries:
        raise PatchpoolError("Fine-tuning runs only in a project: use `patchpool init`.")
    step = kind(entry.settings, weights_path(weights, Path())) if weights else kind(entry.settings)
    return Node(entry.section, step, entry.inputs)


def _photos(sources: Sequence[Source], reading: Reading, copies: str) -> np.ndarray:
    """A digest for each image, which its copies share."""

    def identify(piece: slice) -> list[tuple[bytes, np.ndarray]]:
        images = (load_image(source, reading) for source in sources[piece])
        return [(digest(image), thumbnail(image)) for image in images]

    digests, thumbnails = zip(*in_batches(identify, len(sources), "copies"), strict=True)
    rows = np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 16)
    distinct, firsts, images = np.unique(rows, return_index=True, return_inverse=True, axis=0)
    if copies == "near":
        small = np.array(thumbnails)[firsts]
        images = find_copies(small, lambda at: load_image(sources[firsts[at]], reading))[images]
    return distinct[images]
