"""A project's cached results, for reading in a notebook."""

import os
import warnings
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from patchpool.datasets.sources import Source
from patchpool.engine.checking import did_you_mean
from patchpool.engine.sections import Sections
from patchpool.engine.stores import Stored
from patchpool.errors import PatchpoolError
from patchpool.kernels.float16 import widen
from patchpool.kernels.grids import View
from patchpool.model import Model
from patchpool.project.export import export_model
from patchpool.project.finished import Finished, leading_classifier
from patchpool.project.freshness import out_of_date
from patchpool.project.params import dataset_settings, load_params
from patchpool.project.similar import Index, Match
from patchpool.storage.grids import Grids
from patchpool.storage.images import Images
from patchpool.storage.splits import Splits
from patchpool.storage.store import Store, merge_lineage, store_path
from patchpool.versioning.history import History


class Project:
    """Reads only what is asked for, from the workspace, or else from DVC's cache or remote.

    A sample is one labelled file. Every method counts samples in the order of `paths`.
    """

    def __init__(self, root: str | os.PathLike[str] = ".") -> None:
        self.root = Path(root)
        load_params(self.root)  # Says so if this is no project.
        self._history = History(self.root)

    @property
    def names(self) -> list[str]:
        """The stores that `params.yaml` defines."""
        return [name for name in self._stale if not name.startswith("findings/")]

    def store(self, name: str) -> Store:
        """A store by its name, such as `dictionaries/words`. Its arrays are lazy Zarr arrays."""
        if name not in self.names:
            raise PatchpoolError(f"There is no store {name!r}.{did_you_mean(name, self.names)}")
        if causes := self._stale[name]:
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
        return np.array(self._splits.classes, str)[self._splits.labels]

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training and test samples of each split, as scikit-learn's `cv` takes them."""
        splits = self._splits
        testing = range(len(splits) - splits.by_folds)  # After the folds, one learns from all.
        return [(splits.train(split).samples, splits.test(split).samples) for split in testing]

    def image(self, sample: int) -> Image.Image:
        return next(Images(self.store("dataset/images")).read([self._splits.images[sample]]))

    def grids(self, name: str, sample: int, split: int = 0) -> list[View]:
        """A sample's `descriptors/NAME` or `codes/NAME`: for each view, a grid for each scale."""
        return next(Grids(self.store(name), split).read([self._splits.images[sample]]))

    def vectors(self, name: str, samples: Any = slice(None), split: int = 0) -> np.ndarray:
        """The unmirrored vectors (n, dimension) of `samples`, as learned on `split`."""
        images, order = np.unique(self._splits.images[samples], return_inverse=True)
        stored = Stored(self.root, Sections(), self.store(name := f"vectors/{name}").lineage, split)
        vectors = stored.value(name)[images].stack()
        return widen(vectors[order, 0])

    def table(self, classifier: str | None = None) -> list[dict[str, Any]]:
        """A row for every photo that is not left out: the samples, and then the unlabelled ones.

        `label` is a person's; `answer`, `score` and `status` are the model's, for photos that have
        none. `path` is as in the project's tables, and `filepath` is absolute.
        """
        outcome = self._finished(classifier).outcome
        folder = (self.root / dataset_settings(self.root).path).absolute()
        blank = dict.fromkeys(("label", "answer", "score", "status"))
        rows = [
            {"path": path, **blank, "label": label}
            for path, label in zip(outcome.paths, self.labels.tolist(), strict=True)
        ] + [
            {"path": path, **blank, "answer": label or None, "score": score, "status": status}
            for path, label, score, status, _ in outcome.proposals
        ]
        return [{**row, "filepath": str(folder / row["path"])} for row in rows]

    def embeddings(self, classifier: str | None = None) -> np.ndarray:
        """For each row of `table`, the short vector whose cosines `similar` compares."""
        return self._index(classifier).codes()

    def similar(self, photo: Source, k: int = 10, classifier: str | None = None) -> list[Match]:
        """The `k` photos most like `photo`: any image, or a path as `table` has it."""
        return self._index(classifier).like(photo, k)

    def model(self, classifier: str, refit: bool = False) -> Model:
        """What `patchpool export` writes."""
        return export_model(self.root, classifier, refit)

    def _finished(self, classifier: str | None) -> Finished:
        name = f"classifiers/{classifier or leading_classifier(self.root)}"
        if causes := self._stale.get(name):
            warnings.warn(f"{name} is out of date: {causes[0]}. Run `dvc repro`.", stacklevel=3)
        return Finished(self.root, name, may_be_stale=True)

    @cached_property
    def _index(self) -> Callable[[str | None], Index]:
        return cache(lambda classifier: Index(self._finished(classifier)))

    @cached_property
    def _splits(self) -> Splits:
        return Splits(self.store("split/split"))

    @cached_property
    def _stale(self) -> dict[str, list[str]]:
        return out_of_date(self.root)
