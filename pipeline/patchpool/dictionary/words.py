"""A dictionary: how descriptors are prepared for encoding, and the words learned from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from patchpool import parallel
from patchpool.descriptors.refine import multi_pool, weight_map
from patchpool.devices import Array, beside, device_for, in_turn, namespace, to_device, to_host
from patchpool.dictionary.gmm import Mixture, fit_mixture
from patchpool.dictionary.kmeans import kmeans
from patchpool.dictionary.nearest import Codebook
from patchpool.encoding.normalise import unit_length
from patchpool.errors import PatchpoolError
from patchpool.grids import Described, Grid, View
from patchpool.progress import track
from patchpool.reduction.pca import principal_axes
from patchpool.settings.dictionaries import DictionarySettings


class Points(NamedTuple):
    """The descriptors of some grids, as one list."""

    values: Array
    """(n, dimension)"""
    weights: Array
    """(n,): how much each contributes."""
    grids: list[Grid]
    """The refined grids that they came from."""


@dataclass
class Dictionary:
    settings: DictionarySettings
    centres: np.ndarray
    """(words, dimension), from k-means."""
    energy: np.ndarray
    """(): the mean squared length of a prepared descriptor, to make distances free of scale."""
    pca_mean: np.ndarray | None = None
    pca_axes: np.ndarray | None = None
    priors: np.ndarray | None = None
    means: np.ndarray | None = None
    variances: np.ndarray | None = None

    @classmethod
    def fit(cls, settings: DictionarySettings, images: Described) -> Self:
        """Learn from an equal share of every image's descriptors."""
        values, places = _sample(settings, images)
        device = _device(settings, next(iter(images[:1]))[0])
        if len(values) < settings.words:
            raise PatchpoolError(
                f"The training images give {len(values)} descriptors, fewer than the "
                f"{settings.words} words asked for. Lower `words`, or take denser descriptors."
            )
        if settings.pca and settings.pca > values.shape[1]:
            raise PatchpoolError(
                f"`pca` is {settings.pca}, but the descriptors have only {values.shape[1]} values."
            )
        mean, axes = principal_axes(values, settings.pca) if settings.pca else (None, None)
        unfitted = cls(settings, np.empty(0), np.empty(0), mean, axes)
        points = unfitted._embed(to_device(values, device), places)
        rng = np.random.default_rng(settings.seed)
        centres = kmeans(points, settings.words, settings.rounds, rng)
        energy = to_host(namespace(points).linalg.vecdot(points, points)).mean(dtype=np.float64)
        fitted = replace(unfitted, centres=centres, energy=np.asarray(energy or 1.0))
        if settings.method == "kmeans":
            return fitted
        gmm = fit_mixture(points, centres, settings.rounds, settings.variance_floor)
        return replace(fitted, priors=gmm.priors, means=gmm.means, variances=gmm.variances)

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(self.centres)

    @cached_property
    def mixture(self) -> Mixture:
        if self.priors is None or self.means is None or self.variances is None:
            raise PatchpoolError("Fisher vectors need a dictionary with `method: gmm`.")
        return Mixture(self.priors, self.means, self.variances)

    def device_for(self, view: View) -> str:
        """Where `prepare` puts this view's descriptors."""
        return _device(self.settings, view)

    def prepare(self, view: View) -> Iterator[Points]:
        """A view's descriptors, in the space that the words live in, a part at a time."""
        for points in _refine(self.settings, view):
            places = _places(points) if self.settings.coordinates else None
            yield points._replace(values=self._embed(points.values, places))

    def _embed(self, values: Array, places: np.ndarray | None) -> Array:
        if self.pca_mean is not None and self.pca_axes is not None:
            values = (values - beside(self.pca_mean, values)) @ beside(self.pca_axes, values)
        if self.settings.coordinates and places is not None:
            scaled = beside(self.settings.coordinates * places, values)
            values = namespace(values).concatenate([values, scaled], axis=1)
        return values


def _device(settings: DictionarySettings, view: View) -> str:
    return device_for(view[0].values, is_heavy=max(settings.pool_sizes) > 1)


def _refine(settings: DictionarySettings, view: View) -> Iterator[Points]:
    """Grid by grid on a CPU, to stay in its cache. All at once on a GPU, to need fewer calls."""
    device = _device(settings, view)
    grids = (
        pooled
        for grid in view
        for pooled in multi_pool(
            Grid(to_device(grid.values, device), grid.frame),
            settings.pool_sizes,
            settings.pool_stride,
        )
    )
    for part in ([grid] for grid in grids) if device == "cpu" else [list(grids)]:
        yield _weigh(settings, part)


def _weigh(settings: DictionarySettings, grids: list[Grid]) -> Points:
    xp = namespace(grids[0].values)
    rows = [grid.values.reshape(-1, grid.values.shape[2]) for grid in grids]
    values = rows[0] if len(rows) == 1 else xp.concatenate(rows)
    weights = xp.ones_like(values[:, 0])
    if settings.unit_length:
        values = unit_length(values)
    if settings.weighting != "none":
        salience = xp.concatenate([weight_map(grid.values).reshape(-1) for grid in grids])
        if settings.weighting == "descriptors":
            values = values * salience[:, None]
        else:
            weights = salience
    return Points(values, weights, grids)


def _places(points: Points) -> np.ndarray:
    return np.concatenate([grid.places() for grid in points.grids])


def _sample(settings: DictionarySettings, images: Described) -> tuple[np.ndarray, np.ndarray]:
    """Refined descriptors drawn at random, and their places."""

    def draw(
        view: View, share: int, rng: np.random.Generator
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        parts, drawn = list(_refine(settings, view)), []
        starts = np.cumsum([0, *(len(points.values) for points in parts)])
        chosen = np.sort(rng.choice(starts[-1], min(share, starts[-1]), replace=False))
        for points, start, rows in zip(
            parts, starts, np.split(chosen, chosen.searchsorted(starts[1:])), strict=False
        ):
            values = to_host(points.values[beside(rows - start, points.values)])
            drawn.append((values, _places(points)[rows - start]))
        return drawn

    def work(piece: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        rng, drawn = np.random.default_rng([settings.seed, piece.start]), []
        for views in images[piece]:
            share = -(-settings.samples // (len(images) * len(views)))
            for view in views:
                drawn += in_turn(_device(settings, view), partial(draw, view, share, rng))
        return drawn

    pieces = parallel.pieces(len(images), 32)
    batches = track(parallel.imap(work, pieces), "sampling", len(pieces))
    values, places = zip(*(drawn for batch in batches for drawn in batch), strict=True)
    return np.concatenate(values), np.concatenate(places)
