"""Descriptors or codes: ragged rows, and for each image, view and grid its shape and frame."""

from collections.abc import Iterator, Sequence

import numpy as np

from patchpool.kernels.grids import Frame, Grid, View
from patchpool.storage.ragged import Ragged, write_index
from patchpool.storage.store import Draft, Store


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
    """An extractor's grids are the same in every split. Those of later steps may differ."""

    def __init__(self, store: Store, split: int = 0) -> None:
        groups = (f"values/{split}", "values/0", "values")
        super().__init__(store, next(group for group in groups if f"{group}/0" in store))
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
