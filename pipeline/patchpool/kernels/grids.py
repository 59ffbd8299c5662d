"""Local descriptors with their places: what every extractor makes and every encoder reads."""

from typing import Any, NamedTuple

import numpy as np


class Frame(NamedTuple):
    """A grid's first centre and its spacing. An image spans -1/2 to 1/2 on both axes."""

    x: float
    y: float
    dx: float
    dy: float


class Grid(NamedTuple):
    """Descriptors on a regular lattice over one image."""

    values: Any
    """(rows, columns, channels): a NumPy array, or a torch tensor while on a GPU."""
    frame: Frame
    token: np.ndarray | None = None
    """(channels,): a backbone's own summary of the whole grid."""
    salience: np.ndarray | None = None
    """(rows, columns): how much the token attends to each place."""
    step: float | None = None
    """Set if every value is a multiple of this, up to 127 times: then a byte holds it."""

    def places(self) -> np.ndarray:
        """The (x, y) of every descriptor, row by row: (rows * columns, 2)."""
        rows, columns = self.values.shape[:2]
        places = np.empty((rows, columns, 2), np.float32)
        places[..., 0] = self.frame.x + self.frame.dx * np.arange(columns)
        places[..., 1] = self.frame.y + self.frame.dy * np.arange(rows)[:, None]
        return places.reshape(-1, 2)


View = list[Grid]
"""One image, or its mirror image: a grid for each scale or crop."""
