"""Every step as a scikit-learn estimator. Their parameters are the keys of `params.yaml`.

Extractors take paths, bytes, open files, Pillow images or arrays, and give each image's views.
Encoders give vectors (n, dimension), or (n, 2, dimension) if the extractor has `flip=True`.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
import xxhash
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from patchpool import parallel
from patchpool.classifier import Classifier
from patchpool.datasets.decode import Reading
from patchpool.datasets.sources import Source, as_list, load_image, measured
from patchpool.datasets.splits import Samples, make_folds
from patchpool.dictionary.words import Dictionary
from patchpool.encoding.regions import Regions
from patchpool.errors import PatchpoolError
from patchpool.fusion import Fusion, judges
from patchpool.graph import in_batches, step_class, transform
from patchpool.grids import View
from patchpool.halves import widen
from patchpool.reduction.reducer import Reducer
from patchpool.settings.activations import ActivationSettings
from patchpool.settings.aggregates import AggregateSettings
from patchpool.settings.checking import check_settings
from patchpool.settings.classifiers import ClassifierSettings
from patchpool.settings.codes import CodeSettings
from patchpool.settings.dataset import PixelSettings
from patchpool.settings.dictionaries import DictionarySettings
from patchpool.settings.fusions import FusionSettings
from patchpool.settings.pooled import PoolingSettings
from patchpool.settings.reductions import ReductionSettings
from patchpool.settings.regions import RegionSettings
from patchpool.settings.sift import SiftSettings
from patchpool.settings.summaries import SummarySettings
from patchpool.steps import settings_class

Settings = TypeVar("Settings")
Views = Sequence[list[View]]


class Coded(NamedTuple):
    """One image's codes, and the size of their dictionary."""

    views: list[View]
    words: int


class _Estimator(BaseEstimator):
    def __post_init__(self) -> None:
        """Parameters are checked when they are used, as scikit-learn expects."""

    def _settings(self, kind: type[Settings]) -> Settings:
        names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
        return check_settings(kind, {name: getattr(self, name) for name in names})

    def _step(self, section: str, *arguments: Any) -> Any:
        kind = step_class(section)
        return kind(self._settings(settings_class(kind)), *arguments)


class _Stateless(TransformerMixin, _Estimator):
    def fit(self, X: object, y: object = None) -> Self:
        """Nothing is learned."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True


@dataclass(kw_only=True, eq=False, repr=False)
class _Extractor(_Stateless, PixelSettings):
    def fit(self, X: Iterable[Source], y: object = None) -> Self:  # type: ignore[override]
        """Only the scale of deep images is learned. Without it, each call finds its own."""
        self.scales_ = measured(reading_of(self._settings(PixelSettings)), as_list(X)).scales
        return self

    def fit_transform(self, X: Iterable[Source], y: object = None) -> Views:
        sources = as_list(X)  # They may be readable only once.
        return self.fit(sources).transform(sources)

    def transform(self, X: Iterable[Source]) -> Views:
        sources, reading = as_list(X), reading_of(self._settings(PixelSettings))
        reading = replace(reading, scales=getattr(self, "scales_", {}))
        return describe(self._extractor(), sources, measured(reading, sources))

    def _extractor(self) -> Any:
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class DenseSift(_Extractor, SiftSettings):
    """Images to grids of SIFT descriptors."""

    def _extractor(self) -> Any:
        return self._step("sift")


@dataclass(kw_only=True, eq=False, repr=False)
class Activations(_Extractor, ActivationSettings):
    """Images to grids of a network's activations. `weights` is a file; None: the published."""

    weights: str | os.PathLike[str] | None = None

    def _extractor(self) -> Any:
        return self._step("activations", Path(self.weights) if self.weights else None)


@dataclass(kw_only=True, eq=False, repr=False)
class Summary(_Stateless, SummarySettings):
    """Descriptors to vectors with no dictionary: the token, the mean, or bilinear pooling."""

    def transform(self, X: Views) -> np.ndarray:
        return _vectors("summaries", self._step("summaries"), X)


@dataclass(kw_only=True, eq=False, repr=False)
class SoftCodes(TransformerMixin, _Estimator, CodeSettings, DictionarySettings):
    """Descriptors to LSaC codes, with a dictionary that is learned in `fit`."""

    words: int = 1024
    unit_length: bool = True

    def fit(self, X: Views, y: object = None) -> Self:
        self.dictionary_ = Dictionary.fit(self._settings(DictionarySettings), X)
        return self

    def transform(self, X: Views) -> list[Coded]:
        check_is_fitted(self)
        coder, words = self._step("codes"), len(self.dictionary_.centres)

        def code(piece: slice) -> list[Coded]:
            return [Coded(transform("codes", coder, v, self.dictionary_), words) for v in X[piece]]

        return in_batches(code, len(X), "codes")


@dataclass(kw_only=True, eq=False, repr=False)
class RegionPooling(TransformerMixin, _Estimator, PoolingSettings, RegionSettings):
    """Codes to vectors, through learned regions or, with `cuts="fixed"`, the spatial pyramid."""

    def fit(self, X: Sequence[Coded], y: Any) -> Self:
        codes, labels = [image.views for image in X], number(X, y)[1]
        self.regions_ = Regions.fit(self._settings(RegionSettings), codes, labels, X[0].words)
        return self

    def transform(self, X: Sequence[Coded]) -> np.ndarray:
        check_is_fitted(self)
        if any(image.words != self.regions_.cuts.shape[1] for image in X):
            raise PatchpoolError("These codes come from another dictionary than the regions.")
        return _vectors("pooled", self._step("pooled"), [image.views for image in X], self.regions_)


@dataclass(kw_only=True, eq=False, repr=False)
class VladFv(TransformerMixin, _Estimator, AggregateSettings, DictionarySettings):
    """Descriptors to VLAD, Fisher vectors or both, with a dictionary that is learned in `fit`."""

    method: Literal["kmeans", "gmm"] = "gmm"

    def fit(self, X: Views, y: object = None) -> Self:
        self.dictionary_ = Dictionary.fit(self._settings(DictionarySettings), X)
        return self

    def transform(self, X: Views) -> np.ndarray:
        check_is_fitted(self)
        return _vectors("aggregates", self._step("aggregates"), X, self.dictionary_)


@dataclass(kw_only=True, eq=False, repr=False)
class Reduction(TransformerMixin, _Estimator, ReductionSettings):
    """Vectors to shorter ones. For a sketch, `blocks` counts the descriptor-long blocks of each
    part: (words, 2 * words) for VLAD-FV."""

    blocks: Sequence[int] = ()

    def fit(self, X: Any, y: Any) -> Self:
        vectors, (classes, labels) = _with_views(X), number(X, y)
        batches = ((vectors[p], labels[p]) for p in parallel.pieces(len(labels), 64))
        settings, self.n_features_in_ = self._settings(ReductionSettings), vectors.shape[2]
        self.reducer_ = Reducer.fit(settings, batches, len(classes), vectors.shape[2], self.blocks)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return _vectors("reductions", self.reducer_, _with_views(X, self.n_features_in_))


@dataclass(kw_only=True, eq=False, repr=False)
class Fused(TransformerMixin, _Estimator, FusionSettings):
    """The vectors of two transformers, joined with cross-validated weights."""

    first: Any
    second: Any

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        self.parts_ = clone(self.first), clone(self.second)
        one, two = (_with_views(part.fit_transform(X, y)) for part in self.parts_)
        labels = number(X, y)[1]
        some, folds = judges(labels), folds_for(one, labels)
        settings = self._settings(FusionSettings)
        self.fusion_ = Fusion.fit(settings, one[some], two[some], labels[some], folds[some])
        return self._join(one, two)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._join(*(_with_views(part.transform(X)) for part in self.parts_))

    def _join(self, one: np.ndarray, two: np.ndarray) -> np.ndarray:
        return _plain(np.array(list(map(self.fusion_, one, two))))


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSvm(ClassifierMixin, _Estimator, ClassifierSettings):
    """Vectors to labels, with calibrated probabilities."""

    def fit(self, X: Any, y: Any, groups: Sequence[Any] | None = None) -> Self:
        """Samples of one of the `groups` share a fold when C and the probabilities are fitted."""
        vectors, (self.classes_, labels) = _with_views(X), number(X, y)
        settings, self.n_features_in_ = self._settings(ClassifierSettings), vectors.shape[2]
        folds = folds_for(vectors, labels, groups)
        self.classifier_ = Classifier.fit(settings, vectors, labels, folds)[0]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        scores = self.classifier_.scores(_with_views(X, self.n_features_in_))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.probabilities(_with_views(X, self.n_features_in_))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@dataclass(kw_only=True, eq=False, repr=False)
class LinearDiscriminant(LinearSvm):
    """`LinearSvm` with the other `method`, which suits a backbone's vectors better."""

    method: Literal["svm", "lda"] = "lda"


def reading_of(settings: PixelSettings) -> Reading:
    return Reading(settings.max_side, settings.bands, settings.levels)


def describe(extractor: Any, sources: Sequence[Source], reading: Reading) -> Views:
    def work(piece: slice) -> Views:
        return extractor([load_image(source, reading) for source in sources[piece]])

    return in_batches(work, len(sources), "images")


def number(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each label as a position among them."""
    check_consistent_length(X, y)
    given = column_or_1d(np.asarray(y, object)).tolist()
    if missing := [at for at, label in enumerate(given) if _is_missing(label)]:
        raise PatchpoolError(
            f"Label {missing[0]} is {given[missing[0]]!r}. Leave out the images that have no label."
        )
    if any(isinstance(label, float | np.floating) and label % 1 for label in given):
        raise PatchpoolError("These labels are continuous numbers. A classifier needs classes.")
    if len({isinstance(label, str) for label in given}) > 1:
        raise PatchpoolError("These labels mix text and numbers. Make them all text.")
    classes, labels = np.unique(np.ravel(y), return_inverse=True)
    if len(classes) < 2:
        raise PatchpoolError("A classifier needs at least two classes, and these have one class.")
    return classes, labels


def _is_missing(label: Any) -> bool:
    """None, blank text, NaN, infinity, or pandas' NA, which is not even equal to itself."""
    if isinstance(label, str):
        return not label.strip()
    is_itself = label == label
    return (
        label is None
        or not (is_itself is True or is_itself is np.True_)
        or label in (np.inf, -np.inf)
    )


def folds_for(
    arrays: Iterable[np.ndarray], labels: np.ndarray, groups: Sequence[Any] | None = None
) -> np.ndarray:
    """Folds that keep together the samples of a group, and those whose arrays are equal."""
    digests = [xxhash.xxh3_128_digest(array.tobytes()) for array in arrays]
    named = (
        [""] * len(labels)
        if groups is None
        else ["" if _is_missing(g) else f"group {g}" for g in groups]
    )
    return make_folds(Samples(digests, list(map(str, labels)), [], named), range(len(labels)))


def _vectors(section: str, step: Any, images: Any, *learned: Any) -> np.ndarray:
    """Filled in place, since a list of them would take as much memory again."""
    first, others = transform(section, step, images[0], *learned), images[1:]
    vectors = np.empty((len(images), *first.shape), np.float32)
    vectors[0] = widen(first)

    def fill(piece: slice) -> np.ndarray:
        rows = vectors[1:][piece]
        for row, views in zip(rows, others[piece], strict=True):
            row[:] = widen(transform(section, step, views, *learned))
        return rows

    in_batches(fill, len(others), section)
    return _plain(vectors)


def _plain(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, 0] if vectors.shape[1] == 1 else vectors


def _with_views(X: Any, dimension: int | None = None) -> np.ndarray:
    vectors = check_array(X, dtype=(np.float32, np.float16), allow_nd=True)
    if dimension not in (None, vectors.shape[-1]):
        raise PatchpoolError(f"These vectors have {vectors.shape[-1]} values, not {dimension}.")
    return vectors[:, None] if vectors.ndim == 2 else vectors
