"""One vector for each split, image and view: `vectors` (splits, images, views, dimension).

Vectors that nothing learned went into are the same in every split, and are stored once.
"""

from collections.abc import Iterator

import numpy as np

from patchpool.runtime import parallel
from patchpool.storage.store import Draft, Store

_CHUNK_BYTES = 32 << 20
_KEPT_BYTES = 256 << 20  # Every split reads some of each chunk, so a small store is read but once.


def declare(draft: Draft, splits: int, images: int, shape: tuple[int, int]) -> int:
    """Make the array for vectors (views, dimension). Returns how many images a chunk holds."""
    size = min(max(_CHUNK_BYTES // (2 * shape[0] * shape[1]), 16), 256)
    draft.create("vectors", (splits, images, *shape), np.float16, (1, min(size, images), *shape))
    return size


class Vectors:
    def __init__(self, store: Store, split: int) -> None:
        self._array = array = store.array("vectors")
        (splits, self._images, _, _), self._chunk = array.shape, array.chunks[1]
        self._split, self._is_small = split if splits > 1 else 0, array.nbytes <= _KEPT_BYTES
        self._kept: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return self._images

    def read(self, images: np.ndarray) -> Iterator[np.ndarray]:
        """The vectors (views, dimension) of each of ascending `images`."""

        def read(chunk: slice) -> np.ndarray:
            rows = slice(*np.searchsorted(images, [chunk.start, chunk.stop]))
            if (values := self._kept.get(chunk.start)) is None:
                values = self._array[self._split, chunk]
                if self._is_small:
                    self._kept[chunk.start] = values
            return values[images[rows] - chunk.start]

        chunks = parallel.pieces(self._images, self._chunk)
        for batch in parallel.imap(read, [chunks[at] for at in np.unique(images // self._chunk)]):
            yield from batch
