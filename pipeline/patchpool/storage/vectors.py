"""One vector for each split, image and view: `vectors` (splits, images, views, dimension).

Vectors that nothing learned went into are the same in every split, and are stored once.
"""

from collections.abc import Iterator

import numpy as np

from patchpool.runtime import parallel
from patchpool.storage.store import Draft, Store

_CHUNK_BYTES = 32 << 20
_KEPT_BYTES = 384 << 20
_kept: dict[tuple[str, int, int], np.ndarray] = {}


def declare(draft: Draft, splits: int, images: int, shape: tuple[int, int]) -> int:
    """Make the array for vectors (views, dimension). Returns how many images a chunk holds."""
    size = min(max(_CHUNK_BYTES // (2 * shape[0] * shape[1]), 16), 256)
    draft.create("vectors", (splits, images, *shape), np.float16, (1, min(size, images), *shape))
    return size


class Vectors:
    def __init__(self, store: Store, split: int) -> None:
        self._array, self._id = store.array("vectors"), store.attrs["id"]
        (splits, self._images, _, _), self._chunk = self._array.shape, self._array.chunks[1]
        self._split = split if splits > 1 else 0

    def __len__(self) -> int:
        return self._images

    def read(self, images: np.ndarray) -> Iterator[np.ndarray]:
        """The vectors (views, dimension) of each of ascending `images`."""

        def read(start: int) -> np.ndarray:
            rows = slice(*np.searchsorted(images, [start, start + self._chunk]))
            return self._values(start)[images[rows] - start]

        for batch in parallel.imap(read, (np.unique(images // self._chunk) * self._chunk).tolist()):
            yield from batch

    def _values(self, start: int) -> np.ndarray:
        """Each split and fold reads a few rows of every chunk, so the latest chunks are kept."""
        if (values := _kept.get(key := (self._id, self._split, start))) is None:
            values = self._array[self._split, start : start + self._chunk]
        with parallel.one_at_a_time:
            _kept.pop(key, None)
            _kept[key] = values
            while sum(chunk.nbytes for chunk in _kept.values()) > _KEPT_BYTES:
                del _kept[next(iter(_kept))]
        return values
