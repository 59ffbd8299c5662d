"""Choosing what runs a backbone: OpenVINO on a CPU, and torch on a GPU or as a last resort."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from patchpool.backbones.cpu_runner import CpuRunner
from patchpool.backbones.looks import Look, Optics
from patchpool.backbones.portable import Cut, Weights, portable
from patchpool.runtime import parallel
from patchpool.runtime.devices import best_device


class Runner(Protocol):
    """A backbone on one device, shared by all workers."""

    name: str
    digest: str
    """A hash of the weights."""
    optics: Optics

    def __call__(self, looks: Sequence[Look], attends: bool) -> list[list[np.ndarray]]:
        """Each look's values, token and salience, as in `trunk.Maps`."""


def runner_for(cut: Cut, weights: Weights, precision: str) -> Runner:
    """The runner that this process already has for these weights, or else a new one."""
    wants_torch = os.environ.get("PATCHPOOL_RUNTIME") == "torch"
    return _build(cut, _Source(weights), precision, best_device(), wants_torch)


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
def _build(cut: Cut, source: _Source, precision: str, device: str, wants_torch: bool) -> Runner:
    if device == "cpu" and not wants_torch and (network := portable(cut, source.weights)).graph:
        return CpuRunner(network, precision)
    from patchpool.backbones.torch_runner import TorchRunner
    from patchpool.backbones.trunk import Trunk

    trunk = Trunk(cut.backbone, cut.layer, source.weights, cut.token_layer, cut.is_plain)
    return TorchRunner(trunk, precision, device)
