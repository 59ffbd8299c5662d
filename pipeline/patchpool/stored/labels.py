"""The labelled files of a data set: for each its `image`, `path`, `label`, `part` and `group`."""

from patchpool.datasets.splits import Samples
from patchpool.store import Store


def read_samples(images: Store, table: Store) -> Samples:
    digests = [bytes(row) for row in images.read("digests")[table.read("image")]]
    return Samples(digests, *(table.read(name).tolist() for name in ("label", "part", "group")))
