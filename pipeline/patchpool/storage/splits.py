"""Each sample's image and label, and its side and fold in each split."""

from typing import NamedTuple

import numpy as np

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
        self.images, self.labels = store.read("image"), store.read("label")
        self.in_train, self.in_test, self._folds = map(store.read, ("train", "test", "fold"))

    def __len__(self) -> int:
        return len(self.in_train)

    def train(self, split: int) -> Side:
        return self._side(split, self.in_train)

    def test(self, split: int) -> Side:
        return self._side(split, self.in_test)

    def _side(self, split: int, members: np.ndarray) -> Side:
        samples = np.flatnonzero(members[split])
        return Side(
            samples, self.images[samples], self.labels[samples], self._folds[split, samples]
        )
