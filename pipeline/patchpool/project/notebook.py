"""A project's cached results, for reading in a notebook."""

import os
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from patchpool.errors import PatchpoolError
from patchpool.grids import View
from patchpool.halves import widen
from patchpool.model import Model
from patchpool.project.export import export_model
from patchpool.project.freshness import out_of_date
from patchpool.project.history import History
from patchpool.project.params import read_params
from patchpool.project.stage import store_path
from patchpool.settings.checking import did_you_mean
from patchpool.store import Store, merge_lineage
from patchpool.stored.grids import Grids
from patchpool.stored.images import Images
from patchpool.stored.splits import Splits
from patchpool.stored.vectors import Vectors


class Project:
    """Reads only what is asked for, from the workspace, or else from DVC's cache or remote.

    A sample is one labelled file. Every method counts samples in the order of `paths`.
    """

    def __init__(self, root: str | os.PathLike[str] = ".") -> None:
        self.root = Path(root)
        entries = read_params(self.root)
        self.names = [entry.name for entry in entries] + ["dataset/labels"]
        """The stores that `params.yaml` defines."""
        self._history = History(self.root)
        self._stages = {entry.name: str(entry).replace(".", "@") for entry in entries}

    def store(self, name: str) -> Store:
        """A store by its name, such as `dictionaries/words`. Its arrays are lazy Zarr arrays."""
        if name not in self.names:
            raise PatchpoolError(f"There is no store {name!r}.{did_you_mean(name, self.names)}")
        if causes := self._stale.get(self._stages.get(name, "dataset")):
            warnings.warn(f"{name} is out of date: {causes[0]}. Run `dvc repro`.", stacklevel=2)
        store = self._history.current(store_path(name))
        merge_lineage(self._history.current(store_path("split/split")).lineage, store.lineage, name)
        return store

    @cached_property
    def paths(self) -> np.ndarray:
        """Each sample's file, relative to `dataset.path`."""
        return self.store("dataset/labels").read("path")

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array(self._splits.classes)[self._splits.labels]

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training and test samples of each split, as scikit-learn's `cv` takes them."""
        splits = self._splits
        return [(splits.train(s).samples, splits.test(s).samples) for s in range(len(splits))]

    def image(self, sample: int) -> Image.Image:
        return next(Images(self.store("dataset/images")).read([self._splits.images[sample]]))

    def grids(self, name: str, sample: int, split: int = 0) -> list[View]:
        """A sample's `descriptors/NAME` or `codes/NAME`: for each view, a grid for each scale."""
        grids = Grids(self.store(name), split if name.startswith("codes/") else None)
        return next(grids.read([self._splits.images[sample]]))

    def vectors(self, name: str, samples: Any = slice(None), split: int = 0) -> np.ndarray:
        """The unmirrored vectors (n, dimension) of `samples`, as learned on `split`."""
        images, order = np.unique(self._splits.images[samples], return_inverse=True)
        vectors = Vectors(self.store(f"vectors/{name}")).read(split, images)
        return widen(vectors[order, 0])

    def model(self, classifier: str, refit: bool = False) -> Model:
        """What `patchpool export` writes."""
        return export_model(self.root, classifier, refit)

    @cached_property
    def _splits(self) -> Splits:
        return Splits(self.store("split/split"))

    @cached_property
    def _stale(self) -> dict[str, list[str]]:
        return out_of_date(self.root, list(self._stages.values()))
