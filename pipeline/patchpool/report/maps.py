"""Zhang et al.'s Figure 5: a photo, its activation map, and the weights made from that."""

import numpy as np
from PIL import Image

from patchpool.kernels.grids import Grid
from patchpool.kernels.refine import weight_map
from patchpool.report.heat import overlay

_WIDTH, _HEIGHT, _GAP = 176, 132, 4


def map_panel(image: Image.Image, grid: Grid) -> np.ndarray:
    """The three side by side, over the part of the image that `grid` covers."""
    values, (x, y, dx, dy) = grid.values.astype(np.float32), grid.frame
    corner = np.array([x - dx / 2, y - dy / 2]) + 0.5
    box = np.concatenate([corner, corner + np.multiply((dx, dy), values.shape[1::-1])])
    photo = image.convert("RGB").crop(tuple(box * (image.size * 2)))
    photo.thumbnail((_WIDTH, _HEIGHT))
    maps = abs(values).sum(axis=2), weight_map(values)
    tiles = [photo, *(overlay(photo, heat - heat.min()) for heat in maps)]
    panel = Image.new("RGB", (3 * _WIDTH + 2 * _GAP, _HEIGHT), "white")
    for slot, tile in enumerate(tiles):
        left = slot * (_WIDTH + _GAP) + (_WIDTH - tile.width) // 2
        panel.paste(tile, (left, (_HEIGHT - tile.height) // 2))
    return np.asarray(panel)
