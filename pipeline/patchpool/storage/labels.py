"""The labelled files of a data set: `image`, `copy_of`, `path`, `label`, `part` and `group`."""

import numpy as np

from patchpool.datasets.splits import Samples
from patchpool.storage.store import Store


def read_photos(table: Store) -> np.ndarray:
    """For each sample, the first image among its near copies. Early stores know only exact ones."""
    return table.read("copy_of" if "copy_of" in table else "image")


def read_samples(images: Store, table: Store, copies: str) -> Samples:
    firsts = read_photos(table) if copies == "near" else table.read("image")
    digests = [bytes(row) for row in images.read("digests")[firsts]]
    return Samples(digests, *(table.read(name).tolist() for name in ("label", "part", "group")))
