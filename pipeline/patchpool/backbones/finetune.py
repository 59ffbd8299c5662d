"""Fine-tuning a trunk as a bilinear CNN (Lin et al. 2015).

The outer products of the descriptors are averaged, square-rooted and normalised, and a linear
head classifies them. The head is trained alone first, then with all layers. Each phase ends when
the held-out images have not improved for `patience` epochs, and returns to its best epoch.
"""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from patchpool.backbones.trunk import Trunk, computing_in, fast_type, torch, within_memory
from patchpool.errors import PatchpoolError
from patchpool.runtime import parallel
from patchpool.runtime.progress import track


class Epoch(NamedTuple):
    epoch: int
    phase: str
    training_loss: float
    held_out_loss: float
    held_out_accuracy: float


def bilinear(values: torch.Tensor) -> torch.Tensor:
    """(batch, rows, columns, channels) to unit vectors (batch, channels²)."""
    points = values.flatten(1, 2).float()
    products = (points.mT @ points / points.shape[1]).flatten(1)
    rooted = products.sign() * (products.abs() + 1e-5).sqrt()  # The root is too steep at 0.
    return torch.nn.functional.normalize(rooted)


class Tuning:
    """A run that can be saved after any epoch and taken up again.

    `settings` is an entry of `finetune`. `load` returns the images at some positions of `labels`,
    and `held_out` marks those that only judge.
    """

    def __init__(
        self,
        settings: Any,
        trunk: Trunk,
        load: Callable[[np.ndarray], Iterable[Image.Image]],
        labels: np.ndarray,
        held_out: np.ndarray,
        device: str,
        scratch: Path,
    ) -> None:
        if held_out.all() or not held_out.any():
            raise PatchpoolError(
                "Fine-tuning needs more training images, to hold some of them out."
            )
        self.settings, self.trunk, self.history = settings, trunk, list[Epoch]()
        self._load, self._held_out, self._device, self._scratch = load, held_out, device, scratch
        self._labels = torch.tensor(labels, dtype=torch.int64, device=device)
        # bfloat16 or nothing: float16 would need its gradients scaled.
        self._dtype = torch.bfloat16 if fast_type(device) == torch.bfloat16 else torch.float32
        self._size = settings.batch
        trunk.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        with torch.no_grad():
            width = self._describe(self._pixels(np.zeros(1, int))).shape[1]
        self._head = torch.nn.Linear(width, labels.max() + 1, device=device)
        self._weights = [*self._head.parameters(), *(w for w in trunk.parameters() if w.numel())]
        for weight in self._head.parameters():
            torch.nn.init.zeros_(weight)
        self._momenta = [torch.zeros_like(weight) for weight in self._weights]
        self._best = [weight.detach().clone() for weight in self._weights]

    def epochs(self) -> Iterator[Epoch]:
        """Train to the end, pausing after each epoch. The trunk is left at its best."""
        for phase, most in (("head", self.settings.head_epochs), ("all", self.settings.epochs)):
            while not self._is_over(phase, most):
                rng = np.random.default_rng([self.settings.seed, len(self.history)])
                loss = self._train(phase, rng)
                self.history.append(Epoch(len(self.history) + 1, phase, loss, *self._judge(phase)))
                if self.best() == self.history[-1]:
                    _copy(self._best, self._weights)
                if self._is_over(phase, most):
                    _copy(self._weights, self._best)
                    torch._foreach_zero_(self._momenta)
                yield self.history[-1]

    def best(self) -> Epoch:
        return max(self.history, key=lambda epoch: (epoch.held_out_accuracy, -epoch.held_out_loss))

    def state(self) -> dict[str, np.ndarray]:
        arrays = {
            str(i): t.detach().contiguous().cpu().numpy() for i, t in enumerate(self._tensors)
        }
        return {**arrays, "history": np.frombuffer(json.dumps(self.history).encode(), np.uint8)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.history = [Epoch(*epoch) for epoch in json.loads(state["history"].tobytes())]
        _copy(self._tensors, [torch.tensor(state[str(i)]) for i in range(len(self._tensors))])

    @property
    def _tensors(self) -> list[torch.Tensor]:
        return [*self._weights, *self._momenta, *self._best]

    def _is_over(self, phase: str, most: int) -> bool:
        own = [epoch for epoch in self.history if epoch.phase == phase]
        if not own:
            return False
        improved = max(
            min(own, key=lambda epoch: epoch.held_out_loss).epoch,
            max(own, key=lambda epoch: epoch.held_out_accuracy).epoch,
        )
        return len(own) >= most or own[-1].epoch - improved >= self.settings.patience

    def _train(self, phase: str, rng: np.random.Generator) -> float:
        settings, total = self.settings, 0.0
        rate, decay, count = (settings.rate, settings.decay, len(self._weights))
        if phase == "head":
            rate, decay, count = settings.head_rate, settings.head_decay, 2
        order = rng.permutation(np.flatnonzero(~self._held_out))
        mirrored = rng.random(len(self._labels)) < 0.5 * settings.flip
        for rows, inputs in self._batches(phase, order, mirrored):
            step = partial(self._backward, phase, inputs, self._labels[rows])
            loss, self._size = within_memory(step, self._size)
            total += loss * len(rows)
            with torch.no_grad():
                for weight, momentum in zip(self._weights[:count], self._momenta, strict=False):
                    momentum.mul_(0.9).add_(weight.grad).add_(weight, alpha=decay)  # type: ignore[arg-type]
                    weight.sub_(momentum, alpha=rate)
        if not np.isfinite(total):
            raise PatchpoolError("Fine-tuning diverged: lower `rate`.")
        return total / len(order)

    def _backward(self, phase: str, inputs: torch.Tensor, labels: torch.Tensor, size: int) -> float:
        """One batch's gradients, gathered `size` images at a time."""
        for weight in self._weights:
            weight.grad = None
        total = 0.0
        for part, truth in zip(inputs.split(size), labels.split(size), strict=True):
            loss = torch.nn.functional.cross_entropy(self._logits(phase, part), truth)
            (loss * len(part) / len(inputs)).backward()
            total += loss.item() * len(part) / len(inputs)
        return total

    @torch.no_grad()
    def _judge(self, phase: str) -> tuple[float, float]:
        rows = np.flatnonzero(self._held_out)
        batches = self._batches(phase, rows)
        logits = torch.cat([self._in_parts(partial(self._logits, phase), x) for _, x in batches])
        loss = torch.nn.functional.cross_entropy(logits, self._labels[rows])
        return loss.item(), (logits.argmax(1) == self._labels[rows]).double().mean().item()

    def _batches(
        self, phase: str, order: np.ndarray, mirrored: np.ndarray | None = None
    ) -> Iterable[tuple[np.ndarray, torch.Tensor]]:
        """Positions and inputs, read ahead by the workers: vectors for the head, else pixels."""
        batches = [order[piece] for piece in parallel.pieces(len(order), self.settings.batch)]
        if phase == "head":
            return ((rows, torch.from_numpy(self._frozen[rows])) for rows in batches)
        pixels = parallel.imap(partial(self._pixels, mirrored=mirrored), batches)
        return track(zip(batches, pixels, strict=True), "images", len(batches))

    @cached_property
    def _frozen(self) -> np.ndarray:
        """Every image's bilinear vector before the trunk changes, kept in a temporary file."""
        shape = len(self._labels), self._head.in_features
        with tempfile.TemporaryFile(dir=self._scratch) as file, torch.no_grad():
            vectors = np.memmap(file, np.float16, "w+", shape=shape)
            for rows, pixels in self._batches("all", np.arange(len(self._labels))):
                vectors[rows] = self._in_parts(self._describe, pixels).half().cpu().numpy()
        return vectors

    def _pixels(self, rows: np.ndarray, mirrored: np.ndarray | None = None) -> torch.Tensor:
        stride = self.trunk.optics.stride
        side = max(1, round(self.settings.size / stride)) * stride
        resized = (image.convert("RGB").resize((side, side)) for image in self._load(rows))
        pixels = np.stack([np.asarray(image) for image in resized])
        if mirrored is not None:
            pixels[mirrored[rows]] = pixels[mirrored[rows], :, ::-1]
        return torch.from_numpy(pixels).permute(0, 3, 1, 2)

    def _in_parts(
        self, function: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor
    ) -> torch.Tensor:
        outputs, self._size = within_memory(
            lambda size: torch.cat([function(part) for part in inputs.split(size)]), self._size
        )
        return outputs

    def _describe(self, pixels: torch.Tensor) -> torch.Tensor:
        with computing_in(self._dtype, self._device):
            values = self.trunk(pixels.to(self._device)).values
        return bilinear(values)

    def _logits(self, phase: str, inputs: torch.Tensor) -> torch.Tensor:
        vectors = inputs.to(self._device).float() if phase == "head" else self._describe(inputs)
        return self._head(vectors)


@torch.no_grad()
def _copy(targets: Iterable[torch.Tensor], sources: Iterable[torch.Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
