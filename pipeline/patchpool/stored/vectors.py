"""One vector for each split, image and view: `vectors` (splits, images, views, dimension).

Vectors that nothing learned went into are the same in every split, and are stored once.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from patchpool import parallel
from patchpool.halves import narrow
from patchpool.project.stage import Stage
from patchpool.store import Store

_CHUNK_BYTES = 32 << 20


def write_vectors(
    stage: Stage,
    encode: Callable[[int, slice], Iterable[np.ndarray | list[np.ndarray]]],
    splits: int,
    images: int,
) -> None:
    """Store `encode(split, piece)`, which yields the vectors of each image's views."""
    first = narrow(np.array(list(encode(0, slice(0, 1)))))
    size = min(max(_CHUNK_BYTES // first.nbytes, 16), 256)
    draft, inner = stage.draft, first.shape[1:]
    draft.create("vectors", (splits, images, *inner), first.dtype, (1, min(size, images), *inner))

    def write(task: tuple[int, slice]) -> None:
        vectors = np.empty((task[1].stop - task[1].start, *inner), np.float16)
        for row, views in zip(vectors, encode(*task), strict=True):
            row[:] = narrow(views)
        draft.write("vectors", task, vectors)

    stage.run(write, list(product(range(splits), parallel.pieces(images, size))))


class Vectors:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._splits, self.images, self.views, self.dimension = store.array("vectors").shape
        self._chunk = store.array("vectors").chunks[1]

    def each(self, split: int, piece: slice) -> Iterator[np.ndarray]:
        """The vectors (views, dimension) of each image in `piece`."""
        for _, batch in self.batches(split, np.arange(self.images)[piece]):
            yield from batch

    def batches(self, split: int, images: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The vectors of ascending `images`, chunk by chunk, each with its slice of `images`."""

        def read(chunk: slice) -> tuple[slice, np.ndarray]:
            rows = slice(*np.searchsorted(images, [chunk.start, chunk.stop]))
            values = self._store.read("vectors", (split if self._splits > 1 else 0, chunk))
            return rows, values[images[rows] - chunk.start]

        chunks = parallel.pieces(self.images, self._chunk)
        return parallel.imap(read, [chunks[index] for index in np.unique(images // self._chunk)])

    def read(self, split: int, images: np.ndarray) -> np.ndarray:
        vectors = np.empty((len(images), self.views, self.dimension), np.float16)
        for rows, batch in self.batches(split, images):
            vectors[rows] = batch
        return vectors
