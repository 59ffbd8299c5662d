"""Local colour statistics: the mean and deviation of brightness and chroma in each of a patch's
4 × 4 bins, on the same lattice as dense SIFT."""

import numpy as np
from PIL import Image


def colour_statistics(pixels: np.ndarray, size: int, step: int) -> np.ndarray:
    """Bytes (rows, columns, 96) of `pixels` (height, width, 3), with bins of `size` pixels."""
    values = np.asarray(Image.fromarray(pixels).convert("YCbCr"), np.float32)
    sums = np.concatenate([values, values**2], axis=2)
    for axis, length in ((0, pixels.shape[0]), (2, pixels.shape[1])):
        centres = np.arange(0, length - 3 * size, step)[:, None] + size * np.arange(4)
        taps = [sums.take(centres + tap - size // 2, axis, mode="clip") for tap in range(size)]
        sums = np.sum(taps, axis=0)
    means, squares = np.split(sums.transpose(0, 2, 1, 3, 4) / size**2, 2, axis=4)
    deviations = np.sqrt(np.maximum(squares - means**2, 0))
    statistics = np.rint(np.concatenate([means, 2 * deviations], axis=4)).clip(max=255)
    return statistics.astype(np.uint8).reshape(*statistics.shape[:2], 96)
