"""A whole recipe as one scikit-learn estimator."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from patchpool.datasets.copies import identify_photos
from patchpool.datasets.sources import Source, as_list, measured
from patchpool.engine import graph as graphs
from patchpool.engine.arguments import folds_for, number
from patchpool.engine.checking import did_you_mean
from patchpool.engine.data import Labels
from patchpool.engine.graph import IMAGES, Node
from patchpool.errors import PatchpoolError
from patchpool.model import Model, images_of
from patchpool.project.params import check_params
from patchpool.project.recipes import assign, default_recipe, load_recipe


class ImageClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Images to labels, in memory and without DVC.

    After `fit`, `model_.save(path)` writes a file for `patchpool predict`.

    Parameters
    ----------
    recipe : default=None
        As for `patchpool init`. None: `best`, or `best-sift` without torch.
    classifier : default=None
        One of the recipe's classifiers. None: the last.
    params : default=None
        Other values for its parameters, by dotted key: `{"dictionaries.words.words": 256}`.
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
        graph = graphs.gather(
            f"classifiers/{chosen}",
            lambda name: Node(entries[name].build(Path()), entries[name].inputs),
        )
        if any(node.inputs.get("weights") in entries for node in graph.values()):
            raise PatchpoolError("Fine-tuning runs only in a project: use `patchpool init`.")

        sources, split = as_list(X), entries["split/split"].settings
        self.classes_, values = number(sources, y)
        images = images_of(sources, reading := measured(entries[IMAGES].settings.reading, sources))
        photos = identify_photos(
            lambda at: next(iter(images[at : at + 1])), len(images), split.copies == "near"
        )
        graphs.fit(
            graph, {IMAGES: images}, Labels(values, folds_for(photos, values, groups)), split.nested
        )
        classes = list(map(str, self.classes_))
        photo_counts = dict(zip(classes, np.bincount(values).tolist(), strict=True))
        origin = {"recipe": self.recipe or default_recipe(), "photos": photo_counts}
        self.model_ = Model(graph, classes, reading, origin)
        return self

    def predict_proba(self, X: Iterable[Source]) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def transform(self, X: Iterable[Source]) -> np.ndarray:
        """The vectors (n, dimension) that the classifier reads."""
        check_is_fitted(self)
        return self.model_.embed(X)

    def predict(self, X: Iterable[Source]) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
