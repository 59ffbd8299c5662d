"""Which values of a deep image, one of more than 8 bits, stand for black and for white.

Files rarely say: a 12-bit camera writes 16-bit files, and floats may run to 1 or to 255. So each
image's values are measured, and all images of a set share the scale that holds them all.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

Scale = tuple[float, float]
"""The values of black and of white."""

_DEPTHS = 255, 1023, 4095, 16_383, 65_535
_SHIFTED_BYTES = 255 << 8
_MOST_BLOCKS = 1024  # Along each side of the image, to measure it by.


class Extent(NamedTuple):
    """How far one image's values really reach."""

    kind: str
    """`integer` or `float`. The two never share a scale."""
    low: float
    high: float


def kind_of(values: np.ndarray) -> str:
    return "float" if values.dtype.kind == "f" else "integer"


def measure(values: np.ndarray, bands: list[int], no_data: float | None = None) -> Extent:
    """The extent of some `bands` of `values` (height, width, bands).

    A value counts only if a whole block of 2 by 2 pixels reaches it, which a hot pixel or a dead
    column never does. Markers for missing data do not count either.
    """
    rows, columns = (_pairs(side) for side in values.shape[:2])
    corners = [values[r[:, None, None], c[:, None], bands] for r in rows for c in columns]
    blocks = _without_markers(np.reshape(corners, (4, -1)), no_data)
    if not blocks.size:
        return Extent(kind_of(values), 0, 0)
    low, high = float(blocks.max(axis=0).min()), float(blocks.min(axis=0).max())
    if low < 0:  # No usual scale leaves room here, so fine detail counts while it stays near.
        near = blocks[np.abs(blocks - (low + high) / 2) <= high - low]
        low, high = float(near.min(initial=low)), float(near.max(initial=high))
    if values.dtype == np.uint16 and high > max(low, 255):  # Bytes in disguise, however dark.
        for factor in (256, 257):
            if np.count_nonzero(blocks % factor) <= blocks.size // 1000:
                high = 255 * factor
    return Extent(kind_of(values), low, high)


def shared_scales(extents: Iterable[Extent]) -> dict[str, Scale]:
    """The scale of each kind of number in a set."""
    reach: dict[str, Scale] = {}
    for kind, low, high in extents:
        lowest, highest = reach.get(kind, (low, high))
        reach[kind] = min(low, lowest), max(high, highest)
    return {kind: scale_for(Extent(kind, *reach[kind])) for kind in sorted(reach)}


def scale_for(extent: Extent) -> Scale:
    """A usual scale that holds `extent`, so that added images seldom change it; or else itself."""
    kind, low, high = extent
    slack = 1.1 if kind == "float" else 1  # Filtering overshoots.
    if low < -0.1 * abs(high):
        if kind == "float" and 0.75 < min(-low, high) <= max(-low, high) <= slack:
            return -1, 1
        return _rounded(low), _rounded(high if high > low else 0)
    if kind == "float" and high < 16:
        return 0, 1 if high < 1.5 else _rounded(high)
    if high == _SHIFTED_BYTES:
        return 0, high
    return 0, next((white for white in _DEPTHS if high <= slack * white), _rounded(high))


def to_bytes(values: np.ndarray, scale: Scale) -> np.ndarray:
    """Values beyond the scale are clipped, and missing ones are black."""
    black, white = scale
    with np.errstate(over="ignore"):
        levels = (values.astype(np.float32) - black) * (255 / (white - black or 1))
    return np.rint(np.nan_to_num(levels).clip(0, 255)).astype(np.uint8)


def _pairs(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Some positions along a side, and their neighbours."""
    first = np.arange(0, max(side - 1, 1), -(-side // _MOST_BLOCKS))
    return first, np.minimum(first + 1, side - 1)


def _without_markers(blocks: np.ndarray, no_data: float | None) -> np.ndarray:
    """Drop blocks that hold NaN, `no_data`, or a lone extreme such as -9999 or 65,535."""
    blocks = blocks[:, (np.isfinite(blocks) & (blocks != no_data)).all(axis=0)]
    if blocks.size:
        low, high = blocks.min(), blocks.max()
        rest = blocks[(blocks > low) & (blocks < high)]
        if rest.size and (least := float(rest.min())) < (most := float(rest.max())):
            if low < 0 and least - float(low) > most - least:
                blocks = blocks[:, blocks.min(axis=0) > low]
            if high >= 9999 and high > 3 * abs(most):
                blocks = blocks[:, blocks.max(axis=0) < high]
    return blocks


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
