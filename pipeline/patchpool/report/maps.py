"""What a backbone was shown of a photo, and where in it the network responded."""

import numpy as np
from PIL import Image, ImageDraw

from patchpool.kernels.grids import Grid, View
from patchpool.report.heat import overlay

_SIZE = 264, 198


def map_panel(image: Image.Image, view: View) -> np.ndarray:
    """(2, height, width, 3): the photo with a box around each look, and the first look's heat.

    That is the token's attention if it was kept, and else the strength of the activations.
    """
    photo = image.convert("RGB")
    scale = min(np.divide(_SIZE, photo.size))
    photo = photo.resize([max(1, round(side * scale)) for side in photo.size])
    boxed, boxes = photo.copy(), [_box(grid, photo) for grid in view]
    for box, colour in zip(boxes, ["deepskyblue", *["gold"] * len(view)], strict=False):
        ImageDraw.Draw(boxed).rectangle((*box[:2], box[2] - 1, box[3] - 1), outline=colour, width=3)
    first = view[0]
    heat = abs(first.values).sum(2, np.float32) if first.salience is None else first.salience
    heat = np.sqrt(heat.astype(np.float32) - heat.min())
    panel = np.full((2, *_SIZE[::-1], 3), 255, np.uint8)
    for tile, picture in zip(panel, (boxed, overlay(photo.crop(boxes[0]), heat)), strict=True):
        picture.thumbnail(_SIZE)
        left, top = (np.subtract(_SIZE, picture.size) // 2).tolist()
        tile[top : top + picture.height, left : left + picture.width] = np.asarray(picture)
    return panel


def _box(grid: Grid, photo: Image.Image) -> tuple[int, int, int, int]:
    x, y, dx, dy = grid.frame
    left, top = round((x - dx / 2 + 0.5) * photo.width), round((y - dy / 2 + 0.5) * photo.height)
    rows, columns = grid.values.shape[:2]
    width, height = round(columns * dx * photo.width), round(rows * dy * photo.height)
    return left, top, left + max(1, width), top + max(1, height)
