"""Keeping less of a grid of descriptors: fewer channels, and fewer bits for each value."""

from functools import cache

import numpy as np

from patchpool.errors import PatchpoolError
from patchpool.kernels.float16 import widen


def mix_channels(values: np.ndarray, count: int) -> np.ndarray:
    """`values` (..., channels) along `count` random orthogonal axes, the same for every image.

    Unlike PCA this learns nothing, so the result never has to be computed again.
    """
    if count > values.shape[-1]:
        raise PatchpoolError(f"`channels` is {count}, but the layer has only {values.shape[-1]}.")
    return widen(values) @ _axes(values.shape[-1], count)


@cache
def _axes(channels: int, count: int) -> np.ndarray:
    draws = np.random.RandomState(0).normal(size=(count, channels))  # A stream that never changes.
    axes, triangle = np.linalg.qr(draws.T)
    return (axes * np.sign(triangle.diagonal())).astype(np.float32)


def to_steps(values: np.ndarray, bits: int) -> tuple[np.ndarray, float]:
    """`values` as multiples of one step, and that step.

    It is chosen so that normally distributed values take about `bits` each once compressed.
    """
    values = widen(values)
    step = np.maximum(
        np.sqrt((values * values).mean()) * 2.0 ** (2 - bits), abs(values).max() / 127
    )
    step = step.clip(1e-6)
    return (np.rint(values / step) + 0) * step, step  # Adding 0 turns -0 into 0, as a byte does.


def coarser_bytes(values: np.ndarray, bits: int) -> np.ndarray:
    """Bytes rounded to their upper `bits`."""
    step = 256 >> bits
    return values if step == 1 else (np.minimum(values, 255 - step // 2) + step // 2) & (256 - step)
