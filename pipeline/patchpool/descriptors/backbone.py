"""Describing images by a network's activations, at any scales and with mirror images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from patchpool import parallel
from patchpool.descriptors.trunk import (
    Trunk,
    Weights,
    computing_in,
    fast_type,
    torch,
    within_memory,
)
from patchpool.devices import best_device
from patchpool.errors import PatchpoolError
from patchpool.grids import Frame, Grid, View
from patchpool.settings.activations import ActivationSettings

_LEAST_SIDE = 64
_GPU_BATCH = 64
_HALF_MAX = float(np.finfo(np.float16).max)


class Look(NamedTuple):
    """One pass through the network: a box of an image, resized, and perhaps mirrored."""

    image: Image.Image
    box: tuple[float, float, float, float]
    size: tuple[int, int]
    mirrored: bool

    def pixels(self) -> np.ndarray:
        pixels = np.asarray(self.image.resize(self.size, Image.Resampling.BICUBIC, self.box))
        return pixels[:, ::-1] if self.mirrored else pixels

    def frame(self, rows: int, columns: int) -> Frame:
        left, top, right, bottom = np.divide(self.box, self.image.size * 2) - 0.5
        dx, dy = (right - left) / columns, (bottom - top) / rows
        return Frame((-right if self.mirrored else left) + dx / 2, top + dy / 2, dx, dy)


@dataclass
class Backbone:
    """Describes images by their activations. The network is loaded when it is first needed."""

    settings: ActivationSettings
    weights: Weights = None

    def __call__(self, images: Sequence[Image.Image]) -> list[list[View]]:
        runner, mirrors = self.runner, (False, True)[: 1 + self.settings.flip]
        looks = [
            self._look(runner.trunk, image, scale, mirrored)
            for image in (image.convert("RGB") for image in images)
            for mirrored in mirrors
            for scale in self.settings.scales
        ]
        grids = iter(runner(looks))
        return [[[next(grids) for _ in self.settings.scales] for _ in mirrors] for _ in images]

    @property
    def density(self) -> float:
        """Descriptors per image, relative to one scale."""
        return sum(scale**2 for scale in self.settings.scales) * (1 + self.settings.flip)

    @property
    def runner(self) -> "Runner":
        settings = self.settings
        source = _Source(self.weights)
        return _runner(settings.backbone, settings.layer, source, settings.precision, best_device())

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights, in full precision."""
        return Trunk(self.settings.backbone, self.settings.layer, self.weights).arrays()

    def _look(self, trunk: Trunk, image: Image.Image, scale: float, mirrored: bool) -> Look:
        size = self.settings.size
        (width, height), box = image.size, (0.0, 0.0, *map(float, image.size))
        if size and self.settings.framing == "crop":
            half = min(image.size) * trunk.crop_share / 2
            box = (width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half)
        # Whole strides, so that the grid's cells tile the box exactly.
        width, height = (
            trunk.stride * max(round(side * scale / trunk.stride), -(-_LEAST_SIDE // trunk.stride))
            for side in ((size, size) if size else image.size)
        )
        if trunk.only_size and {width, height} != {trunk.only_size}:
            raise PatchpoolError(
                f"{self.settings.backbone} takes only one image size: set `size` to "
                f"{trunk.only_size} and `scales` to [1]."
            )
        return Look(image, box, (width, height), mirrored)  # type: ignore[arg-type]


class Runner:
    """A trunk, ready for inference on one device."""

    def __init__(self, trunk: Trunk, precision: str, device: str) -> None:
        self.digest, self.device = trunk.digest(), device
        self.dtype = fast_type(device) if precision == "mixed" else torch.float32
        self.trunk = trunk.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in trunk.modules():  # Once, where autocast would do it in every pass.
            if isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
                module.to(self.dtype)
        # On a CPU each worker takes one image, so that its result depends on nothing else.
        self._batch = 1 if device == "cpu" else _GPU_BATCH

    def __call__(self, looks: Sequence[Look]) -> list[Grid]:
        by_size, grids = defaultdict(list), {}
        for index, look in enumerate(looks):
            by_size[look.size].append(index)
        for indices in by_size.values():
            for piece in parallel.pieces(len(indices), self._batch):
                run = partial(self._run, np.stack([looks[i].pixels() for i in indices[piece]]))
                results = run() if self.device == "cpu" else parallel.alone(run)
                for i, values, token in zip(indices[piece], *results, strict=True):
                    grids[i] = Grid(values, looks[i].frame(*values.shape[:2]), token)
        return [grids[index] for index in range(len(looks))]

    def _run(self, pixels: np.ndarray) -> list[np.ndarray]:
        def in_batches(size: int) -> list[np.ndarray]:
            batches = [self._forward(batch) for batch in torch.from_numpy(pixels).split(size)]
            return [torch.cat(parts).numpy() for parts in zip(*batches, strict=True)]

        torch.set_num_threads(1)
        results, self._batch = within_memory(in_batches, self._batch)
        return results

    def _forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        with torch.inference_mode(), computing_in(self.dtype, self.device):
            maps = self.trunk(pixels.to(self.device).permute(0, 3, 1, 2))
        return [part.float().clamp(-_HALF_MAX, _HALF_MAX).half().cpu() for part in maps[:2]]


class _Source:
    """Weights as a key: files are told apart by path and time, arrays by identity."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._key = (weights, weights.stat().st_mtime) if isinstance(weights, Path) else id(weights)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Source) and self._key == other._key


@parallel.once
def _runner(
    backbone: str, layer: str | None, source: _Source, precision: str, device: str
) -> Runner:
    return Runner(Trunk(backbone, layer, source.weights), precision, device)
