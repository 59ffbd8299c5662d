"""Every step as a scikit-learn estimator.

Their parameters are the keys of `params.yaml`. Extractors take paths, bytes, open files, Pillow
images or arrays, and give each image's views. Encoders give vectors (n, dimension), or
(n, 2, dimension) if the extractor has `flip=True`.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from inspect import cleandoc
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_array, check_is_fitted

from patchpool.datasets.sources import Source, as_list, measured
from patchpool.engine import graph as graphs
from patchpool.engine.arguments import folds_for, number
from patchpool.engine.checking import check_settings
from patchpool.engine.data import Data, Labels
from patchpool.engine.describing import parameters_of
from patchpool.engine.graph import Graph, Node
from patchpool.engine.step import NAMED, Step
from patchpool.errors import PatchpoolError
from patchpool.kernels.grids import View
from patchpool.model import images_of
from patchpool.stages import (
    activations,
    aggregates,
    classifiers,
    codes,
    dataset,
    dictionaries,
    fusions,
    pooled,
    reductions,
    regions,
    sift,
    summaries,
)

Views = Sequence[list[View]]
Kind = TypeVar("Kind", bound="_Steps")


class Coded(NamedTuple):
    """One image's codes, and the size of their dictionary."""

    views: list[View]
    words: int


class _Steps(BaseEstimator):
    """Runs some steps as a graph in memory. Subclasses say which, and convert what comes in."""

    _kinds: ClassVar[Mapping[str, type[Step]]]
    """The steps in order, by the attribute that holds each after `fit`."""

    def __post_init__(self) -> None:
        """Parameters are checked when they are used, as scikit-learn expects."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = any(kind.learns() for kind in self._kinds.values())
        return tags

    def _fit(self, X: Any, y: Any = None, groups: Sequence[Any] | None = None) -> Self:
        graph, data = self._graph(fitted=False), self._data(X, reset=True)
        labels = Labels(np.zeros(len(data), int), np.zeros(len(data), int))
        if any(node.step.uses_labels for node in graph.values()):
            self.classes_, values = number(data.images, y)
            is_vectors = isinstance(next(iter(data)), np.ndarray)
            labels = Labels(values, folds_for(data if is_vectors else data.images, values, groups))
        learners = {name: node for name, node in graph.items() if node.step.learns()}
        graphs.fit(learners, {"X": data}, labels)
        for name, node in learners.items():
            setattr(self, name, node.step)
        return self

    def _transform(self, X: Any) -> Data:
        check_is_fitted(self)
        data, (*earlier, last) = self._data(X, reset=False), self._graph(fitted=True).values()
        return graphs.output(last.step, [data, *(node.step for node in earlier)])

    def _graph(self, fitted: bool) -> Graph:
        graph, makers = {}, dict[str, str]()
        for name, kind in self._kinds.items():
            step = getattr(self, name) if fitted and kind.learns() else self._step(kind)
            inputs = {role: makers.get(NAMED.get(role, role), "X") for role in kind.reads}
            graph[name], makers[kind.writes] = Node(step, inputs), name
        return graph

    def _step(self, kind: type[Step]) -> Any:
        return kind(self._settings(kind.Settings))

    def _settings(self, kind: Any) -> Any:
        return check_settings(
            kind, {field.name: getattr(self, field.name) for field in fields(kind)}
        )

    def _data(self, X: Any, reset: bool) -> Data:
        return Data.of(X)


class _Encoder(TransformerMixin, _Steps):
    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(X, y)

    def transform(self, X: Any) -> Any:
        return _plain(self._transform(X))


class _OfVectors(_Steps):
    def _data(self, X: Any, reset: bool) -> Data:
        vectors = _with_views(X)
        if reset:
            self.n_features_in_ = vectors.shape[2]
        elif vectors.shape[2] != self.n_features_in_:
            raise PatchpoolError(
                f"X has {vectors.shape[2]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return Data.of(vectors, {"blocks": getattr(self, "blocks", ())})


@dataclass_transform(kw_only_default=True)
def _estimator(kind: type[Kind]) -> type[Kind]:
    """Makes its fields its parameters, and lists those in its docstring."""
    kind = dataclass(kw_only=True, eq=False, repr=False)(kind)
    sections = ["dataset", *(step.section for step in kind._kinds.values())]
    kind.__doc__ = f"{cleandoc(kind.__doc__ or '')}\n\n{parameters_of(kind, sections)}"
    return kind


@dataclass(kw_only=True, eq=False, repr=False)
class _Extractor(_Encoder, dataset.PixelSettings):
    def fit(self, X: Iterable[Source], y: object = None) -> Self:
        """Only the scale of deep images is learned. Without it, each call finds its own."""
        self.scales_ = measured(self._settings(dataset.PixelSettings).reading, as_list(X)).scales
        return self

    def fit_transform(self, X: Iterable[Source], y: object = None) -> Views:
        sources = as_list(X)  # They may be readable only once.
        return self.fit(sources).transform(sources)

    def transform(self, X: Iterable[Source]) -> Views:
        return list(self._transform(X))

    def _data(self, X: Any, reset: bool) -> Data:
        sources, reading = as_list(X), self._settings(dataset.PixelSettings).reading
        reading = replace(reading, scales=getattr(self, "scales_", {}))
        return images_of(sources, measured(reading, sources))


@_estimator
class DenseSift(_Extractor, sift.Settings):
    """Images to grids of SIFT descriptors."""

    _kinds = {"sift": sift.Sift}


@_estimator
class Activations(_Extractor, activations.Settings):
    """Images to grids of a network's activations. `weights` is a file; None: the published."""

    _kinds = {"backbone": activations.Backbone}
    weights: str | os.PathLike[str] | None = None

    def _step(self, kind: Any) -> Any:
        return kind(self._settings(kind.Settings), Path(self.weights) if self.weights else None)


@_estimator
class Summary(_Encoder, summaries.Settings):
    """Descriptors to vectors with no dictionary: the token, the mean, or second moments."""

    _kinds = {"summariser": summaries.Summariser}


@_estimator
class SoftCodes(_Encoder, codes.Settings, dictionaries.Settings):
    """Descriptors to LSaC codes, with a dictionary that is learned in `fit`."""

    _kinds = {"dictionary_": dictionaries.Dictionary, "coder": codes.Coder}
    words: int = 1024
    unit_length: bool = True

    def transform(self, X: Views) -> list[Coded]:
        coded = self._transform(X)
        return [Coded(views, coded.about["words"]) for views in coded]


@_estimator
class RegionPooling(_Encoder, pooled.Settings, regions.Settings):
    """Codes to vectors, through learned regions or, with `cuts="fixed"`, the spatial pyramid."""

    _kinds = {"regions_": regions.Regions, "pooler": pooled.Pooler}

    def _data(self, X: Sequence[Coded], reset: bool) -> Data:
        words = X[0].words if reset else self.regions_.cuts.shape[1]
        if any(image.words != words for image in X):
            raise PatchpoolError("These codes come from another dictionary than the regions.")
        return Data.of([image.views for image in X], {"words": words})


@_estimator
class VladFv(_Encoder, aggregates.Settings, dictionaries.Settings):
    """Descriptors to VLAD, Fisher vectors or both, with a dictionary that is learned in `fit`."""

    _kinds = {"dictionary_": dictionaries.Dictionary, "aggregator": aggregates.Aggregator}
    method: Literal["kmeans", "gmm"] = "gmm"


@_estimator
class Reduction(_Encoder, _OfVectors, reductions.Settings):
    """Vectors to shorter ones. For a sketch, `blocks` counts the descriptor-long blocks of each
    part: (words, 2 * words) for VLAD-FV."""

    _kinds = {"reducer_": reductions.Reducer}
    blocks: Sequence[int] = ()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype, tags.target_tags.required = (
            ["float32"],
            bool(self.select),
        )
        return tags


@_estimator
class LinearSvm(ClassifierMixin, _OfVectors, classifiers.Settings):
    """Vectors to labels, with calibrated probabilities."""

    _kinds = {"classifier_": classifiers.Classifier}

    def fit(self, X: Any, y: Any, groups: Sequence[Any] | None = None) -> Self:
        """Samples of one of the `groups` share a fold when C and the probabilities are fitted."""
        return self._fit(X, y, groups)

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        scores = self.classifier_.scores(self._data(X, reset=False))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.probabilities(self._data(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@_estimator
class LinearDiscriminant(LinearSvm):
    """`LinearSvm` with the other `method`, which suits a backbone's vectors better."""

    method: Literal["svm", "lda"] = "lda"


@_estimator
class Fused(_Encoder, fusions.Settings):
    """The vectors of the transformers `first` and `second`, joined with cross-validated weights."""

    _kinds = {"fusion_": fusions.Fusion}
    first: Any
    second: Any

    def fit(self, X: Any, y: Any = None, groups: Sequence[Any] | None = None) -> Self:
        """Samples of one of the `groups` share a fold when the share is chosen."""
        self.fit_transform(X, y, groups)
        return self

    def fit_transform(self, X: Any, y: Any, groups: Sequence[Any] | None = None) -> np.ndarray:
        self.parts_ = clone(self.first), clone(self.second)
        heads, tails = zip(*map(_cut_at_labels, self.parts_), strict=True)
        plain = [head.fit_transform(X, y) if head else indexable(X)[0] for head in heads]
        values, y = number(plain[0], y)[1], np.asarray(y)

        def vectors(tail: Any, data: Any, rows: np.ndarray) -> Data:
            """One part's, with its steps that use labels fitted on `rows`."""
            if tail:
                data = tail.fit(_safe_indexing(data, rows), y[rows]).transform(data)
            return Data.of(_with_views(data))

        def without(fold: int) -> list[Data]:
            rest = [np.flatnonzero(folds != fold)] * 2
            return list(map(vectors, (tail and clone(tail) for tail in tails), plain, rest))

        parts = list(map(vectors, tails, plain, [np.arange(len(y))] * 2))
        labels = Labels(values, folds := folds_for(parts[0], values, groups))
        self.fusion_ = self._step(fusions.Fusion)
        self.fusion_.fit(graphs.with_refits(labels, without) if any(tails) else labels, *parts)
        return _plain(graphs.output(self.fusion_, parts))

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        parts = [Data.of(_with_views(part.transform(X))) for part in self.parts_]
        return _plain(graphs.output(self.fusion_, parts))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype, tags.target_tags.required = ["float32"], True
        return tags

    @property
    def n_features_in_(self) -> int:
        return self.parts_[0].n_features_in_


def _cut_at_labels(part: Any) -> list[Any]:
    """Two pipelines: the steps before the first that uses labels, and the rest. None if empty."""
    steps = part.steps if isinstance(part, Pipeline) else [("only", part)]
    cut = next((at for at, (_, step) in enumerate(steps) if _uses_labels(step)), len(steps))
    return [Pipeline(some) if some else None for some in (steps[:cut], steps[cut:])]


def _uses_labels(step: Any) -> bool:
    if isinstance(step, Fused | Pipeline):
        return any(map(_uses_labels, step.get_params().values()))
    if isinstance(step, _Steps):
        return any(node.step.uses_labels for node in step._graph(fitted=False).values())
    return isinstance(step, BaseEstimator) and get_tags(step).target_tags.required


def _plain(vectors: Data) -> np.ndarray:
    stacked = vectors.stack(np.float32)
    return stacked[:, 0] if stacked.shape[1] == 1 else stacked


def _with_views(X: Any) -> np.ndarray:
    vectors = check_array(X, dtype=(np.float32, np.float16), allow_nd=True)
    return vectors[:, None] if vectors.ndim == 2 else vectors
