"""Each sample's image and label, and its side and fold in each split."""

from typing import NamedTuple

import numpy as np

from patchpool.datasets.splits import FOLDS
from patchpool.storage.store import Store


class Side(NamedTuple):
    """The training or test samples of one split, in the order of their images."""

    samples: np.ndarray
    images: np.ndarray
    labels: np.ndarray
    folds: np.ndarray


class Splits:
    def __init__(self, store: Store) -> None:
        self.classes: list[str] = store.attrs["classes"]
        self.copies: str = store.attrs["settings"].get("copies", "exact")
        self.is_nested: bool = store.attrs["settings"].get("nested", True)
        self.by_folds: bool = store.attrs.get("by_folds", False)
        self.images, self.labels = store.read("image"), store.read("label")
        self.in_train, self.in_test, self._folds = map(store.read, ("train", "test", "fold"))
        self.pool = store.read("pool") if "pool" in store else np.empty(0, int)
        """Unlabelled images that steps may learn from."""
        self.final = len(self) - 1 if self.by_folds else 0
        """The split whose model is exported, and answers for the unlabelled photos."""

    def __len__(self) -> int:
        return len(self.in_train)

    def needs(self, split: int, count: int) -> np.ndarray:
        """Which of the `count` images a split's steps must transform."""
        needed = np.full(count, split == self.final)
        needed[self.images] = needed[self.pool] = True
        return needed

    def train(self, split: int) -> Side:
        """Until there are two classes, steps learn from any images as if from one class."""
        if len(self.classes) > 1:
            return self._side(split, self.in_train)
        images = np.union1d(self.images, self.pool)
        return Side(np.empty(0, int), images, 0 * images, np.arange(len(images)) % FOLDS)

    def test(self, split: int) -> Side:
        return self._side(split, self.in_test)

    def _side(self, split: int, members: np.ndarray) -> Side:
        samples = np.flatnonzero(members[split])
        return Side(
            samples, self.images[samples], self.labels[samples], self._folds[split, samples]
        )
