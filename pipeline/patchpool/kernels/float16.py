"""Between float16, in which values are stored, and float32, in which they are worked on.

NumPy converts value by value, with branches that the zeros of activations and pooled vectors
defeat. These loops have none, and give the same values over ten times as fast.
"""

from typing import Any

import numpy as np

from patchpool.runtime.compiling import late_kernel

_REBIAS = np.uint32(112 << 23)  # The difference between the two types' exponents.
_LEAST_NORMAL = np.float32(2**-14)
_converted = 0


def widen(values: np.ndarray) -> np.ndarray:
    """Any numbers as float32. What is already so is not copied."""
    if not isinstance(values, np.ndarray):  # Traced arrays are float32 throughout.
        return values
    if values.dtype != np.float16 or not _pays(values):
        return np.asarray(values, np.float32)
    wide = np.empty(values.shape, np.float32)
    _widen(values.ravel().view(np.uint16), wide.reshape(-1).view(np.uint32))
    return wide


def narrow(values: Any) -> np.ndarray:
    """Numbers as float16, rounded to the nearest."""
    if not isinstance(values, np.ndarray | list):
        return values
    if isinstance(values, np.ndarray) and values.dtype == np.float16:
        return values
    wide = np.asarray(values, np.float32)
    if not _pays(wide):
        with np.errstate(over="ignore"):
            return wide.astype(np.float16)
    halves = np.empty(wide.shape, np.float16)
    _narrow(wide.ravel().view(np.uint32), halves.reshape(-1).view(np.uint16))
    return halves


def _pays(values: np.ndarray) -> bool:
    """Loading the loops takes as long as NumPy needs for some millions of values."""
    global _converted
    _converted += values.size
    return _converted > 10_000_000


@late_kernel()
def _widen(halves: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(halves)):
        size, sign = np.uint32(halves[i] & 0x7FFF), np.uint32(halves[i] & 0x8000)
        normal = np.uint32((size << 13) + (_REBIAS if size < 0x7C00 else 2 * _REBIAS))
        tiny = np.float32(np.float32(np.int32(size)) * np.float32(2**-24)).view(np.uint32)
        out[i] = (tiny if size < 0x400 else normal) | sign << 16


@late_kernel()
def _narrow(bits: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(bits)):
        size = np.uint32(bits[i] & 0x7FFFFFFF)
        value = size.view(np.float32)
        rounded = np.uint32(size - _REBIAS + 0xFFF + (size >> 13 & 1)) >> 13  # Ties go to even.
        normal = np.uint16(np.minimum(rounded, 0x7C00) if value == value else 0x7E00)
        tiny = np.uint16(np.float32(value + np.float32(0.5)).view(np.uint32))  # Ulps of 2⁻²⁴.
        out[i] = (tiny if value < _LEAST_NORMAL else normal) | bits[i] >> 16 & 0x8000
