"""A data set's files. `dataset/files` has them as they came, and `dataset/labels` as reviewed."""

from typing import NamedTuple, Self

import numpy as np

from patchpool.datasets.splits import Samples
from patchpool.storage.store import Store

COLUMNS = "image", "copy_of", "path", "md5", "label", "part", "group"
LEFT_OUT, DISPUTED = "left out", "disputed"


class Unlabelled(NamedTuple):
    """The files that have no label, in the order of their images."""

    image: np.ndarray
    copy_of: np.ndarray
    path: np.ndarray
    md5: np.ndarray
    group: np.ndarray
    state: np.ndarray
    """Blank, `left out` or `disputed`."""

    @classmethod
    def read(cls, table: Store) -> Self:
        """Early stores have none."""
        names, none = (f"unlabelled/{name}" for name in cls._fields), np.empty(0, int)
        return cls(*(table.read(name) if name in table else none for name in names))

    def sortable(self) -> Self:
        """Those that nobody has left out."""
        return type(self)(*(column[self.state != LEFT_OUT] for column in self))

    def distinct(self, labelled_photos: np.ndarray) -> np.ndarray:
        """The positions of one file for each photo that nobody has labelled or left out."""
        answered = np.concatenate([labelled_photos, self.copy_of[self.state != ""]])
        firsts = np.sort(np.unique(self.copy_of, return_index=True)[1])
        return firsts[~np.isin(self.copy_of[firsts], answered)]


def read_photos(table: Store) -> np.ndarray:
    """For each sample, the first image among its near copies. Early stores know only exact ones."""
    return table.read("copy_of" if "copy_of" in table else "image")


def read_samples(images: Store, table: Store, copies: str) -> Samples:
    firsts = read_photos(table) if copies == "near" else table.read("image")
    digests = [bytes(row) for row in images.read("digests")[firsts]]
    columns = ("label", "part", "group", "is_later", "is_picked")
    return Samples(digests, *(table.read(name).tolist() for name in columns if name in table))
