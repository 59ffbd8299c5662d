"""Which part of an image a network sees, and at what size."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from patchpool.kernels.grids import Frame

Box = tuple[float, float, float, float]

_MARGIN = 1.15
_LEAST_SHARE = 0.3  # Of the shorter side: closer than that, an object loses its context.


class Look(NamedTuple):
    """One pass through the network: a box of an image, resized, and perhaps mirrored."""

    image: Image.Image
    box: Box
    size: tuple[int, int]
    mirrored: bool
    resampling: Image.Resampling = Image.Resampling.BICUBIC

    def pixels(self) -> np.ndarray:
        image, (left, top, right, bottom) = self.image, self.box
        if (pad := math.ceil(max(-left, -top, right - image.width, bottom - image.height))) > 0:
            image = ImageOps.expand(image, pad, "gray")
            left, top, right, bottom = left + pad, top + pad, right + pad, bottom + pad
        pixels = np.asarray(image.resize(self.size, self.resampling, (left, top, right, bottom)))
        return pixels[:, ::-1] if self.mirrored else pixels

    def frame(self, rows: int, columns: int) -> Frame:
        """Where a grid over the box lies in the whole image, or in its mirror image."""
        left, top, right, bottom = np.divide(self.box, self.image.size * 2) - 0.5
        dx, dy = (right - left) / columns, (bottom - top) / rows
        return Frame((-right if self.mirrored else left) + dx / 2, top + dy / 2, dx, dy)


def centre_box(image: Image.Image, share: float, mode: str) -> Box:
    """The central `share` of the shorter side; with timm's other modes, of each or the longer."""
    sides = {"squash": image.size, "border": [max(image.size)] * 2}.get(mode, [min(image.size)] * 2)
    x, y, (across, down) = image.width / 2, image.height / 2, (side * share / 2 for side in sides)
    return x - across, y - down, x + across, y + down


def closer_box(look: Look, salience: np.ndarray, tail: float) -> Box:
    """A square around the salient part of an unmirrored look, cut to fit the image.

    Salience (rows, columns) counts above its median. The part leaves out `tail` of that mass on
    each of the four sides, so where it is spread out, as on a texture, little is cut.
    """
    mass = np.maximum(salience - np.median(salience), 0).astype(np.float64) + 1e-20
    spans = []
    for axis in (0, 1):
        shares = np.cumsum([0, *mass.sum(axis=axis)]) / mass.sum()
        edges = np.linspace(look.box[axis], look.box[axis + 2], len(shares))
        spans.append(np.interp([tail, 1 - tail], shares, edges))
    whole = np.array(look.image.size)
    sides = np.minimum(
        whole, max(_MARGIN * np.ptp(spans, axis=1).max(), _LEAST_SHARE * whole.min())
    )
    corner = np.clip(np.mean(spans, axis=1) - sides / 2, 0, whole - sides)
    left, top, right, bottom = np.concatenate([corner, np.minimum(corner + sides, whole)])
    return left, top, right, bottom


def same_area(box: Box, side: int) -> tuple[float, float]:
    """A size with the area of a square of `side`, and the shape of `box` up to 4 by 1."""
    stretch = np.clip((box[2] - box[0]) / (box[3] - box[1]), 1 / 4, 4) ** 0.5
    return side * stretch, side / stretch
