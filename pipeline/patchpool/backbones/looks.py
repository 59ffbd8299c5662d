"""Which part of an image a network sees, and at what size.

Boxes and sizes are worked out without branching on them, so that they can be traced for ONNX.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from patchpool.kernels.grids import Frame

Box = np.ndarray
"""(4,): left, top, right and bottom, in pixels."""

_MARGIN = 1.15
_LEAST_SHARE = 0.3  # Of the shorter side: closer than that, an object loses its context.
_LEAST_SIDE = 64


class Optics(NamedTuple):
    """What a network expects of its input."""

    stride: int
    only_size: int | None
    """The side of the one square that it takes, if it takes no other."""
    crop_share: float
    crop_mode: str
    resampling: int
    """Pillow's number for the filter that its crops were made with."""

    def whole_strides(self, size: np.ndarray) -> np.ndarray:
        """The nearest size whose grid's cells tile it exactly."""
        return self.stride * np.maximum(np.rint(size / self.stride), -(-_LEAST_SIDE // self.stride))


class Look(NamedTuple):
    """One pass through the network: a box of an image, resized, and perhaps mirrored."""

    image: Any
    box: Box
    size: np.ndarray
    """(2,): width and height."""
    mirrored: bool = False
    resampling: int = Image.Resampling.BICUBIC

    def pixels(self) -> np.ndarray:
        image, (left, top, right, bottom) = self.image, self.box
        if (pad := math.ceil(max(-left, -top, right - image.width, bottom - image.height))) > 0:
            image = ImageOps.expand(image, pad, "gray")
            left, top, right, bottom = left + pad, top + pad, right + pad, bottom + pad
        size = tuple(map(int, self.size))
        pixels = np.asarray(image.resize(size, self.resampling, (left, top, right, bottom)))
        return pixels[:, ::-1] if self.mirrored else pixels

    def frame(self, rows: int, columns: int) -> Frame:
        """Where a grid over the box lies in the whole image, or in its mirror image."""
        left, top, right, bottom = np.divide(self.box, self.image.size * 2) - 0.5
        dx, dy = (right - left) / columns, (bottom - top) / rows
        return Frame((-right if self.mirrored else left) + dx / 2, top + dy / 2, dx, dy)


def centre_box(whole: np.ndarray, share: float, mode: str) -> Box:
    """The central `share` of the shorter side; with timm's other modes, of each or the longer.

    `whole` is the image's width and height.
    """
    reach = {"squash": whole, "border": whole.max()}.get(mode, whole.min()) * share / 2
    return np.concatenate([whole / 2 - reach, whole / 2 + reach])


def closer_box(whole: np.ndarray, box: Box, salience: np.ndarray, tail: float) -> Box:
    """A square around the salient part of `box`, cut to fit the image.

    Salience (rows, columns) counts above its median. The part leaves out `tail` of that mass on
    each of the four sides, so where it is spread out, as on a texture, little is cut.
    """
    mass = np.maximum(salience - np.median(salience), 0).astype(np.float64) + 1e-20

    def quantile(share: float, axis: int) -> np.ndarray:
        cells = mass.sum(axis) / mass.sum()
        return ((share - np.cumsum(cells) + cells) / cells).clip(0, 1).mean()

    low, high = (
        box[:2] + (box[2:] - box[:2]) * np.stack([quantile(share, 0), quantile(share, 1)])
        for share in (tail, 1 - tail)
    )
    sides = np.minimum(whole, np.maximum(_MARGIN * (high - low).max(), _LEAST_SHARE * whole.min()))
    corner = ((low + high - sides) / 2).clip(0, whole - sides)
    return np.concatenate([corner, np.minimum(corner + sides, whole)])


def same_area(box: Box, side: int, is_near: bool = False) -> np.ndarray:
    """A size with the area of a square of `side`, and the shape of `box` up to 4 by 1.

    If it need only be near, the shape is a power of 4:3. A runtime plans anew for every size.
    """
    shape = ((box[2] - box[0]) / (box[3] - box[1])).clip(1 / 4, 4)
    if is_near:
        shape = (4 / 3) ** np.rint(np.log(shape) / math.log(4 / 3))
    return np.stack([side * shape**0.5, side / shape**0.5])
