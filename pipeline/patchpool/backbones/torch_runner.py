"""Running a trunk in torch: in mixed precision, and on a GPU in batches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from patchpool.backbones.looks import Look
from patchpool.backbones.trunk import Trunk, computing_in, fast_type, torch, within_memory
from patchpool.runtime import parallel

_GPU_BATCH = 64
_HALF_MAX = float(np.finfo(np.float16).max)


class TorchRunner:
    """On a CPU each worker runs one image at a time, so that its result depends on nothing else.

    With a GPU the workers decode, resize and compress, while one thread fills the card's queue.
    """

    def __init__(self, trunk: Trunk, precision: str, device: str) -> None:
        self.digest, self._device, self._on_gpu = trunk.digest(), device, device.startswith("cuda")
        self.name, self.optics = f"torch on {device.partition(':')[0]}", trunk.optics
        self._dtype = fast_type(device) if precision == "mixed" else torch.float32
        self._trunk = trunk.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in trunk.modules():  # Once, where autocast would do it in every pass.
            if isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
                module.to(self._dtype)
        self._batch = _GPU_BATCH if self._on_gpu else 1

    def __call__(self, looks: Sequence[Look], attends: bool) -> list[list[np.ndarray]]:
        """Each look's values, token and salience."""
        torch.set_num_threads(1)
        seen = dict[int, list[np.ndarray]]()
        for batch in self._batches(looks):
            width, height = map(int, looks[batch[0]].size)
            pixels = torch.empty(
                len(batch), height, width, 3, dtype=torch.uint8, pin_memory=self._on_gpu
            )
            np.stack([looks[i].pixels() for i in batch], out=pixels.numpy())
            seen.update(zip(batch, self._run(pixels, attends), strict=True))
        return [seen[i] for i in range(len(looks))]

    def _batches(self, looks: Sequence[Look]) -> Iterator[list[int]]:
        """Looks of one size, a power of two of them: a GPU plans anew for every other shape."""
        by_size = defaultdict(list)
        for index, look in enumerate(looks):
            by_size[*look.size].append(index)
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
            maps = self._trunk(
                pixels.to(self._device, non_blocking=True).permute(0, 3, 1, 2), attends
            )
            stored = [part.half().clamp(-_HALF_MAX, _HALF_MAX) for part in maps[:2]]
        return [
            part.to("cpu", non_blocking=self._on_gpu) for part in (*stored, maps.salience.float())
        ]
