"""Descriptors or codes: ragged rows, and for each image, view and grid its shape and frame."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

import numpy as np

from patchpool.kernels.float16 import narrow, widen
from patchpool.kernels.grids import Frame, Grid, View
from patchpool.storage.ragged import Ragged, write_index
from patchpool.storage.store import Draft, Store

_OPTIONAL = "tokens", "steps"


def write_block(draft: Draft, name: str, images: Sequence[list[View]]) -> dict[str, np.ndarray]:
    """Write the rows of some images, and return their share of the index."""
    grids = [grid for views in images for view in views for grid in view]
    draft.put(name, np.concatenate(list(map(_rows, grids))))
    if saliences := [grid.salience.ravel() for grid in grids if grid.salience is not None]:
        draft.put(name.replace("values", "salience"), np.hstack(saliences))
    index = {"shapes": [g.values.shape[:2] for g in grids], "frames": [g.frame for g in grids]}
    if grids[0].token is not None:
        index["tokens"] = [grid.token for grid in grids]
    if grids[0].step is not None:
        index["steps"] = [grid.step for grid in grids]
    layout = len(images), len(images[0]), len(images[0][0]), -1
    return {key: np.reshape(rows, layout) for key, rows in index.items()}


def _rows(grid: Grid) -> np.ndarray:
    rows, columns, channels = grid.values.shape
    values = grid.values.reshape(rows * columns, channels)
    return values if grid.step is None else np.rint(widen(values) / grid.step).astype(np.int8)


def finish(draft: Draft, blocks: np.ndarray, shares: Sequence[dict[str, np.ndarray]]) -> None:
    index = {key: np.concatenate([share[key] for share in shares]) for key in sorted(shares[0])}
    for key, values in index.items():
        draft.put(key, values)
    write_index(draft, blocks, index["shapes"].prod(axis=3).sum(axis=(1, 2)))


class Grids(Ragged):
    """An extractor's grids are the same in every split. Those of later steps may differ."""

    def __init__(self, store: Store, split: int = 0) -> None:
        groups = (f"values/{split}", "values/0", "values")
        super().__init__(store, group := next(group for group in groups if f"{group}/0" in store))
        self._shapes, self._frames = store.read("shapes"), store.read("frames")
        self._tokens, self._steps = (store.read(n) if n in store else None for n in _OPTIONAL)
        group = group.replace("values", "salience")
        self._salience = Ragged(store, group) if f"{group}/0" in store else None

    def read(self, images: Sequence[int] | np.ndarray) -> Iterator[list[View]]:
        saliences = self._salience.rows(images) if self._salience else repeat(None)
        for image, rows, salience in zip(images, self.rows(images), saliences, strict=False):
            views, start = [], 0
            for v, shapes in enumerate(self._shapes[image].tolist()):
                views.append(view := View())
                for g, shape in enumerate(shapes):
                    own, at = slice(start, start := start + shape[0] * shape[1]), (image, v, g)
                    values = rows[own].reshape(*shape, rows.shape[1])
                    step = None if self._steps is None else self._steps[at][0]
                    grid = Grid(
                        values if step is None else narrow(values * step),
                        Frame(*self._frames[at].tolist()),
                        None if self._tokens is None else self._tokens[at],
                        None if salience is None else salience[own].reshape(shape),
                        step,
                    )
                    view.append(grid)
            yield views

    def tokens(self, images: Sequence[int] | np.ndarray) -> Iterator[list[View]]:
        """`read` without the grids' values, which spares reading any block."""
        if self._tokens is None:
            return self.read(images)
        empty = np.empty(0), Frame(0, 0, 0, 0)
        return (
            [[Grid(*empty, t) for t in view] for view in views] for views in self._tokens[images]
        )


def arrays_of(blocks: Iterable[int]) -> list[str]:
    """The arrays, if a store of descriptors has them, that reading these blocks takes."""
    rows = [f"{group}/{block}" for block in blocks for group in ("values", "salience")]
    return ["offsets", "shapes", "frames", *_OPTIONAL, *rows]
