"""Describe every image by dense SIFT, or by colour statistics of the same patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le
from PIL import Image

from patchpool.engine.step import Extractor
from patchpool.engine.values import Count, Scales
from patchpool.kernels.colour import colour_statistics
from patchpool.kernels.compression import coarser_bytes
from patchpool.kernels.grids import Frame, Grid, View
from patchpool.kernels.sift import dense_sift, gaussian_sift


@dataclass(kw_only=True, eq=False)
class Settings:
    patch: Annotated[int, Ge(8), Le(128)] = 16
    step: Count = 8
    measure: Literal["gradients", "colours"] = "gradients"
    root: bool = False
    window: Literal["flat", "gaussian"] = "flat"
    scales: Scales = (1.0,)
    flip: bool = False
    bits: Annotated[int, Ge(2), Le(8)] = 8

    def __post_init__(self) -> None:
        if self.patch % 4:
            raise ValueError("`patch` must be a multiple of 4, since a patch is 4 × 4 bins")


class Sift(Extractor):
    Settings = Settings

    def describe(self, images: Sequence[Image.Image]) -> list[list[View]]:
        mode = "L" if self.settings.measure == "gradients" else "RGB"
        return [self._views(image.convert(mode)) for image in images]

    @property
    def density(self) -> float:
        """Descriptors per pixel, relative to one scale at step 8."""
        areas = sum(scale**2 for scale in self.settings.scales)
        return areas * (1 + self.settings.flip) * (8 / self.settings.step) ** 2

    def _views(self, image: Image.Image) -> list[View]:
        levels = [self._scaled(image, scale) for scale in self.settings.scales]
        mirrors = [levels, [level[:, ::-1] for level in levels]][: 1 + self.settings.flip]
        return [[self._grid(level) for level in mirror] for mirror in mirrors]

    def _scaled(self, image: Image.Image, scale: float) -> np.ndarray:
        width, height = (max(round(side * scale), self.settings.patch) for side in image.size)
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))

    def _grid(self, pixels: np.ndarray) -> Grid:
        size, step = self.settings.patch // 4, self.settings.step
        if self.settings.measure == "colours":
            values = colour_statistics(pixels, size, step)
        else:
            extract = dense_sift if self.settings.window == "flat" else gaussian_sift
            values = extract(pixels, size, step, self.settings.root)
        height, width = pixels.shape[:2]
        centre = 1.5 * size + 0.5
        frame = Frame(centre / width - 0.5, centre / height - 0.5, step / width, step / height)
        return Grid(coarser_bytes(values, self.settings.bits), frame)
