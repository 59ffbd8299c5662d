"""The distinct images of a data set, as JPEG or PNG files, in the order of their pixels' digests.

This store knows no names or labels, so moving a file changes nothing that is made from it.
"""

import io
from collections.abc import Callable, Iterable, Iterator

from PIL import Image

from patchpool.storage.ragged import Ragged
from patchpool.storage.store import Store


class Images(Ragged):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.digests = [bytes(digest) for digest in store.read("digests")]

    def read(self, images: Iterable[int]) -> Iterator[Image.Image]:
        return (Image.open(io.BytesIO(content.tobytes())) for content in self.rows(images))

    def preload(self, images: Iterable[int]) -> Callable[[Iterable[int]], Iterator[Image.Image]]:
        """Hold the files of `images` in memory, for reading by position in any order."""
        files = [content.tobytes() for content in self.rows(images)]
        return lambda positions: (Image.open(io.BytesIO(files[at])) for at in positions)
