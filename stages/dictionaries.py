"""How descriptors are prepared for encoding, and the visual words learned from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le, MinLen

from patchpool.engine.data import Data, Labels
from patchpool.engine.step import Entry, Step, lacks_values
from patchpool.engine.values import Count, Seed
from patchpool.errors import PatchpoolError
from patchpool.kernels.gmm import Mixture, fit_mixture
from patchpool.kernels.grids import Grid, View
from patchpool.kernels.kmeans import kmeans
from patchpool.kernels.nearest import Codebook
from patchpool.kernels.normalise import unit_length
from patchpool.kernels.pca import principal_axes
from patchpool.kernels.refine import multi_pool, weight_map
from patchpool.runtime import parallel
from patchpool.runtime.devices import (
    Array,
    beside,
    device_for,
    in_turn,
    namespace,
    to_device,
    to_host,
)
from patchpool.runtime.progress import track

_ENOUGH_IMAGES = 100


@dataclass(kw_only=True, eq=False)
class Settings:
    pool_sizes: Annotated[Sequence[Count], MinLen(1)] = (1,)
    pool_stride: Count = 1
    weighting: Literal["none", "descriptors", "contributions"] = "none"
    unit_length: bool = False
    pca: Count | None = None
    coordinates: Annotated[float, Ge(0)] = 0.0
    method: Literal["kmeans", "gmm"] = "kmeans"
    words: Annotated[int, Ge(1), Le(65_536)] = 64
    samples: Count = 200_000
    rounds: Count = 20
    variance_floor: Annotated[float, Gt(0), Le(1)] = 1e-4
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.samples < self.words:
            raise ValueError("`samples` must be at least `words`")


class Points(NamedTuple):
    """The descriptors of some grids, as one list."""

    values: Array
    """(n, dimension)"""
    weights: Array
    """(n,): how much each contributes."""
    grids: list[Grid]
    """The refined grids that they came from."""


class Dictionary(Step):
    Settings = Settings
    reads, writes = ("descriptors",), "dictionaries"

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
    def check(cls, settings: Any, reads: Mapping[str, Entry]) -> str | None:
        return lacks_values(reads["descriptors"])

    def fit(self, labels: Labels, images: Data) -> None:
        """Learn from an equal share of every image's descriptors. Unlabelled ones fill up a few."""
        settings = self.settings
        spare = [others[: max(0, _ENOUGH_IMAGES - len(images))] for others in labels.unlabelled()]
        values, places = _sample(settings, [images, *spare])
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
        if settings.pca:
            self.pca_mean, self.pca_axes = principal_axes(values, settings.pca)
        points = self._embed(to_device(values, device), places)
        rng = np.random.default_rng(settings.seed)
        self.centres = kmeans(points, settings.words, settings.rounds, rng)
        energy = to_host(namespace(points).linalg.vecdot(points, points)).mean(dtype=np.float64)
        self.energy = np.asarray(energy or 1.0)
        if settings.method == "gmm":
            gmm = fit_mixture(points, self.centres, settings.rounds, settings.variance_floor)
            self.priors, self.means, self.variances = gmm.priors, gmm.means, gmm.variances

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


def _device(settings: Settings, view: View) -> str:
    return device_for(view[0].values, is_heavy=max(settings.pool_sizes) > 1)


def _refine(settings: Settings, view: View) -> Iterator[Points]:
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


def _weigh(settings: Settings, grids: list[Grid]) -> Points:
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


def _sample(settings: Settings, sets: list[Data]) -> tuple[np.ndarray, np.ndarray]:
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

    def work(task: tuple[Data, slice]) -> list[tuple[np.ndarray, np.ndarray]]:
        images, piece = task
        rng, drawn = np.random.default_rng([settings.seed, piece.start]), []
        for views in images[piece]:
            share = -(-settings.samples // (sum(map(len, sets)) * len(views)))
            for view in views:
                drawn += in_turn(_device(settings, view), partial(draw, view, share, rng))
        return drawn

    pieces = [(images, piece) for images in sets for piece in parallel.pieces(len(images), 32)]
    batches = track(parallel.imap(work, pieces), "sampling", len(pieces))
    values, places = zip(*(drawn for batch in batches for drawn in batch), strict=True)
    return np.concatenate(values), np.concatenate(places)
