"""Describing images by a network's activations: at any scales, mirrored, and from closer up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from patchpool.descriptors.looks import Box, Look, centre_box, closer_box, same_area
from patchpool.descriptors.runner import Runner, runner_for
from patchpool.descriptors.trunk import Trunk, Weights
from patchpool.errors import PatchpoolError
from patchpool.grids import View
from patchpool.settings.activations import ActivationSettings

_LEAST_SIDE = 64
_TAILS = (0.05, 0.15, 0.25)  # The salience that each closer look leaves out on each side.


@dataclass
class Backbone:
    """A view has a grid for each scale, then one for each closer look."""

    settings: ActivationSettings
    weights: Weights = None

    def __call__(self, images: Sequence[Image.Image]) -> list[list[View]]:
        runner, mirrors = self.runner, (False, True)[: 1 + self.settings.flip]
        first = [self._whole(runner.trunk, image.convert("RGB")) for image in images]
        views: list[list[View]] = [[[] for _ in mirrors] for _ in images]

        def describe(looks: list[list[Look]]) -> list[np.ndarray]:
            """Add each image's looks to its views. Returns the salience of each one's first."""
            passes = [(i, m, look) for i, own in enumerate(looks) for m in mirrors for look in own]
            seen = runner([look._replace(mirrored=mirrored) for _, mirrored, look in passes])
            for (i, mirrored, _), (grid, _) in zip(passes, seen, strict=True):
                views[i][mirrored].append(grid)
            return [salience for _, salience in seen[:: len(passes) // len(looks)]]

        saliences = describe(first)
        if self.settings.closer:
            pairs = zip(first, saliences, strict=True)
            describe([self._closer(runner.trunk, looks[0], salience) for looks, salience in pairs])
        return views

    @property
    def density(self) -> float:
        """Descriptors per image, relative to one scale of 448 pixels."""
        sides = [scale * (self.settings.size or 448) for scale in self.settings.scales]
        areas = sum((side / 448) ** 2 for side in (*sides, *self.settings.closer))
        return areas * (1 + self.settings.flip)

    @property
    def runner(self) -> Runner:
        """The network is loaded when it is first needed."""
        return runner_for(self.settings, self.weights)

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights, in full precision."""
        settings = self.settings
        return Trunk(settings.backbone, settings.layer, self.weights, settings.token_layer).arrays()

    def _whole(self, trunk: Trunk, image: Image.Image) -> list[Look]:
        side, framing = self.settings.size, self.settings.framing
        box: Box = (0, 0, *image.size)
        if side and framing == "crop":
            box = centre_box(image, trunk.crop_share)
        size = (
            image.size if not side else same_area(box, side) if framing == "keep" else (side, side)
        )
        return [self._look(trunk, image, box, np.multiply(size, s)) for s in self.settings.scales]

    def _closer(self, trunk: Trunk, whole: Look, salience: np.ndarray) -> list[Look]:
        boxes = [closer_box(whole, salience, tail) for tail in _TAILS[: len(self.settings.closer)]]
        return [
            self._look(
                trunk, whole.image, box, (side, side) if trunk.only_size else same_area(box, side)
            )
            for box, side in zip(boxes, self.settings.closer, strict=True)
        ]

    def _look(self, trunk: Trunk, image: Image.Image, box: Box, size: Iterable[float]) -> Look:
        """Sides are rounded to whole strides, so that the grid's cells tile the box exactly."""
        least = -(-_LEAST_SIDE // trunk.stride)
        width, height = (trunk.stride * max(round(side / trunk.stride), least) for side in size)
        if trunk.only_size and {width, height} != {trunk.only_size}:
            raise PatchpoolError(
                f"{self.settings.backbone} takes only squares of {trunk.only_size} pixels: set "
                "`size` and any `closer` to that, `scales` to [1] and `framing` to stretch or crop."
            )
        return Look(image, box, (width, height), mirrored=False)
