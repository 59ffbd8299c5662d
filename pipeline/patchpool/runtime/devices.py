"""Choosing between CPU and GPU, and moving arrays. torch is imported only where a GPU may be."""

import importlib.util
import os
import shutil
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from patchpool.kernels.float16 import widen
from patchpool.runtime import parallel

Result = TypeVar("Result")
Array = Any
"""A NumPy array, or a torch tensor on a GPU."""


def best_device() -> str:
    """`PATCHPOOL_DEVICE` if it is set, else this worker's GPU if it has one, else `cpu`."""
    if chosen := os.environ.get("PATCHPOOL_DEVICE"):
        return chosen
    return f"cuda:{parallel.slot() % _gpus()}" if _gpus() else "cpu"


@cache
def _gpus() -> int:
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def device_for(descriptors: np.ndarray, is_heavy: bool) -> str:
    """Where to encode these descriptors. SIFT's bytes stay on the CPU and never need torch.

    So does light work, unless a device is chosen: a core finishes it while a GPU is being asked.
    """
    is_wanted = is_heavy or os.environ.get("PATCHPOOL_DEVICE")
    return best_device() if is_wanted and descriptors.dtype != np.uint8 else "cpu"


def in_turn(device: str, work: Callable[[], Result]) -> Result:
    """Do some work on `device`. On a GPU workers take turns, or they slow each other."""
    return work() if device == "cpu" else parallel.on_gpu_thread(work)


def to_device(array: np.ndarray, device: str) -> Array:
    """`array` as float32 on `device`."""
    if device == "cpu":
        return widen(array)
    import torch

    return torch.tensor(array, device=device).float()


def beside(array: np.ndarray, other: Array) -> Array:
    """`array`, of the same kind and on the same device as `other`."""
    if isinstance(other, np.ndarray):
        return array
    return namespace(other).tensor(array, device=other.device)


def to_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def namespace(array: Array) -> ModuleType:
    """`numpy` or `torch`, for code that both of them run."""
    return np if hasattr(array, "__array_function__") else importlib.import_module("torch")
