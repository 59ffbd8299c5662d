"""Descriptors or codes: ragged rows, and for each image, view and grid its shape and frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from patchpool.grids import Frame, Grid, View
from patchpool.store import Draft, Store
from patchpool.stored.ragged import Ragged, write_index


def write_block(draft: Draft, name: str, images: Sequence[list[View]]) -> dict[str, np.ndarray]:
    """Write the rows of some images, and return their share of the index."""
    grids = [grid for views in images for view in views for grid in view]
    draft.put(name, np.concatenate([g.values.reshape(-1, g.values.shape[2]) for g in grids]))
    index = {"shapes": [g.values.shape[:2] for g in grids], "frames": [g.frame for g in grids]}
    if grids[0].token is not None:
        index["tokens"] = [grid.token for grid in grids]
    layout = len(images), len(images[0]), len(images[0][0]), -1
    return {key: np.reshape(rows, layout) for key, rows in index.items()}


def finish(draft: Draft, blocks: np.ndarray, shares: Sequence[dict[str, np.ndarray]]) -> None:
    index = {key: np.concatenate([share[key] for share in shares]) for key in sorted(shares[0])}
    for key, values in index.items():
        draft.put(key, values)
    write_index(draft, blocks, index["shapes"].prod(axis=3).sum(axis=(1, 2)))


class Grids(Ragged):
    """Codes differ from split to split; descriptors do not, and take no `split`."""

    def __init__(self, store: Store, split: int | None = None) -> None:
        super().__init__(store, "values" if split is None else f"values/{split}")
        self._shapes, self._frames = store.read("shapes"), store.read("frames")
        self._tokens = store.read("tokens") if "tokens" in store else None

    def read(self, images: Sequence[int] | np.ndarray) -> Iterator[list[View]]:
        for image, rows in zip(images, self.rows(images), strict=True):
            views, start = [], 0
            for v, shapes in enumerate(self._shapes[image].tolist()):
                views.append(view := View())
                for g, (height, width) in enumerate(shapes):
                    values = rows[start : start + height * width].reshape(height, width, -1)
                    token = None if self._tokens is None else self._tokens[image, v, g]
                    view.append(Grid(values, Frame(*self._frames[image, v, g].tolist()), token))
                    start += height * width
            yield views

    def tokens(self, images: Sequence[int] | np.ndarray) -> Iterator[list[View]]:
        """`read` without the grids' values, which spares reading any block."""
        if self._tokens is None:
            return self.read(images)
        empty = np.empty(0), Frame(0, 0, 0, 0)
        return (
            [[Grid(*empty, t) for t in view] for view in views] for views in self._tokens[images]
        )

    def __getitem__(self, piece: slice) -> Iterable[list[View]]:
        return self.read(range(len(self))[piece])

    def select(self, images: np.ndarray) -> "Selection":
        return Selection(self, images)


@dataclass
class Selection:
    """Some of a store's images, read a slice at a time."""

    grids: Grids
    images: np.ndarray

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, piece: slice) -> Iterable[list[View]]:
        return self.grids.read(self.images[piece])
