"""Rows that belong to images in unequal numbers.

Consecutive images form a block, and `values/BLOCK` holds a block's rows in one chunk. `blocks`
lists each block's first image and `offsets` each image's first row, both with the total appended.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from patchpool.storage.store import Draft, Store


def cut_blocks(digests: Sequence[bytes], typical: int) -> np.ndarray:
    """Block boundaries that depend on the images next to them and not on their positions.

    An added image then changes one block, and DVC keeps the other blocks' files only once.
    """
    starts, least = [0], typical // 2
    for index, digest in enumerate(digests):
        size = index - starts[-1]
        if size >= 2 * typical or (size >= least and digest[-1] % least == 0):
            starts.append(index)
    return np.array([*starts, len(digests)])


def write_index(draft: Draft, blocks: np.ndarray, counts: Iterable[int]) -> None:
    draft.put("blocks", blocks)
    draft.put("offsets", np.cumsum([0, *counts]))


class Ragged:
    def __init__(self, store: Store, group: str = "values") -> None:
        self._store, self._group = store, group
        self.blocks, self._offsets = store.read("blocks"), store.read("offsets")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def rows(self, images: Iterable[int]) -> Iterator[np.ndarray]:
        """Each image's rows. In ascending order, no block is read twice."""
        first = last = 0
        for image in images:
            if not first <= image < last:
                block = int(np.searchsorted(self.blocks, image, side="right")) - 1
                first, last = self.blocks[block : block + 2]
                values = self._store.read(f"{self._group}/{block}")
            start, stop = self._offsets[image : image + 2] - self._offsets[first]
            yield values[start:stop]
