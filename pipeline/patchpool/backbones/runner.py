"""Running a trunk for inference: in mixed precision, and on a GPU in batches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from patchpool.backbones.looks import Look
from patchpool.backbones.trunk import (
    Trunk,
    Weights,
    computing_in,
    fast_type,
    torch,
    within_memory,
)
from patchpool.kernels.grids import Grid
from patchpool.runtime import parallel
from patchpool.runtime.devices import best_device

_GPU_BATCH = 64
_HALF_MAX = float(np.finfo(np.float16).max)


class Runner:
    """A trunk on one device, shared by all workers.

    On a CPU each worker runs one image at a time, so that its result depends on nothing else. With
    a GPU the workers decode, resize and compress, while one thread keeps the card's queue full.
    """

    def __init__(self, trunk: Trunk, precision: str, device: str) -> None:
        self.digest, self._device, self._on_gpu = trunk.digest(), device, device.startswith("cuda")
        self._dtype = fast_type(device) if precision == "mixed" else torch.float32
        self.trunk = trunk.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in trunk.modules():  # Once, where autocast would do it in every pass.
            if isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
                module.to(self._dtype)
        self._batch = _GPU_BATCH if self._on_gpu else 1

    def __call__(self, looks: Sequence[Look], attends: bool) -> list[tuple[Grid, np.ndarray]]:
        """Each look's grid and salience."""
        torch.set_num_threads(1)
        seen = {}
        for batch in self._batches(looks):
            width, height = looks[batch[0]].size
            pixels = torch.empty(
                len(batch), height, width, 3, dtype=torch.uint8, pin_memory=self._on_gpu
            )
            np.stack([looks[i].pixels() for i in batch], out=pixels.numpy())
            for i, (values, token, salience) in zip(batch, self._run(pixels, attends), strict=True):
                seen[i] = Grid(values, looks[i].frame(*values.shape[:2]), token), salience
        return [seen[i] for i in range(len(looks))]

    def _batches(self, looks: Sequence[Look]) -> Iterator[list[int]]:
        """Looks of one size, a power of two of them: a GPU plans anew for every other shape."""
        by_size = defaultdict(list)
        for index, look in enumerate(looks):
            by_size[look.size].append(index)
        for waiting in by_size.values():
            while waiting:
                count = min(self._batch, 1 << len(waiting).bit_length() - 1)
                yield waiting[:count]
                del waiting[:count]

    def _run(self, pixels: torch.Tensor, attends: bool) -> Iterator[list[np.ndarray]]:
        if self._on_gpu:
            parts, done = parallel.on_gpu_thread(partial(self._enqueue, pixels, attends))
            done.synchronize()
        else:
            parts = [self._forward(pixels, attends)]
        for part in parts:  # Copies, since page-locked memory is scarce.
            yield from ([t.numpy().copy() for t in image] for image in zip(*part, strict=True))

    def _enqueue(
        self, pixels: torch.Tensor, attends: bool
    ) -> tuple[list[list[torch.Tensor]], torch.cuda.Event]:
        with torch.cuda.device(self._device):
            parts, self._batch = within_memory(
                lambda size: [self._forward(part, attends) for part in pixels.split(size)],
                self._batch,
            )
            (done := torch.cuda.Event(blocking=True)).record()
        return parts, done

    def _forward(self, pixels: torch.Tensor, attends: bool) -> list[torch.Tensor]:
        with torch.inference_mode(), computing_in(self._dtype, self._device):
            maps = self.trunk(
                pixels.to(self._device, non_blocking=True).permute(0, 3, 1, 2), attends
            )
            stored = [part.half().clamp(-_HALF_MAX, _HALF_MAX) for part in maps[:2]]
        return [
            part.to("cpu", non_blocking=self._on_gpu) for part in (*stored, maps.salience.float())
        ]


def runner_for(network: tuple[str, Any, Any, bool], weights: Weights, precision: str) -> Runner:
    """The runner that this process already has for these weights, or else a new one."""
    return _build(network, _Source(weights), precision, best_device())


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
def _build(
    network: tuple[str, Any, Any, bool], source: _Source, precision: str, device: str
) -> Runner:
    backbone, layer, token_layer, is_plain = network
    return Runner(Trunk(backbone, layer, source.weights, token_layer, is_plain), precision, device)
