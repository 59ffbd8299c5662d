"""Dense SIFT with a flat window, as VLFeat's `dsift` defines it in its fast mode.

A pixel's gradient magnitude is shared between the two nearest of 8 orientations. Each of a
patch's 4 × 4 bins sums those with a triangular weight that reaches to its neighbours' centres,
times the mean of a Gaussian window over the bin. The 128 sums are scaled to length 1, cut off at
0.2, scaled again, and stored as `min(512 v, 255)`.

With bins of `b` pixels, the first bin is centred on pixel 0, so the first patch is centred on
pixel `1.5 b`. Pixels past the edge repeat the edge.
"""

from functools import lru_cache

import numpy as np

from patchpool.errors import PatchpoolError
from patchpool.runtime.compiling import kernel

_TINY = np.float32(1.1920929e-07)


def dense_sift(pixels: np.ndarray, size: int, step: int, root: bool = False) -> np.ndarray:
    """Descriptors (rows, columns, 128) of grey `pixels`, with bins of `size` pixels."""
    (ys, bin_rows), (xs, bin_columns) = (_bin_centres(side, size, step) for side in pixels.shape)
    bins = _sum_bins(np.ascontiguousarray(pixels, np.float32), ys, xs, size)
    return _to_bytes(_gather(bins, bin_rows, bin_columns, _window(size)), root)


def gaussian_sift(pixels: np.ndarray, size: int, step: int, root: bool = False) -> np.ndarray:
    """`dense_sift` with a true Gaussian window, computed by VLFeat itself."""
    try:
        from cyvlfeat.sift import dsift
    except ImportError:
        raise PatchpoolError(
            "`window: gaussian` needs patchpool's `vlfeat` extra. Install VLFeat (on Debian, "
            "libvlfeat-dev), then `pip install cython setuptools wheel` and "
            "`pip install --no-build-isolation cyvlfeat`. Or use `window: flat`."
        ) from None
    image = np.ascontiguousarray(pixels, np.float32)
    values = dsift(image, step=step, size=size, float_descriptors=True)[1]
    rows, columns = (len(_bin_centres(side, size, step)[1]) for side in pixels.shape)
    return _to_bytes(np.ascontiguousarray(values.reshape(rows, columns, 128) / 512), root)


@lru_cache(maxsize=4096)
def _bin_centres(length: int, size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pixels on which bins are centred, and which four each patch uses."""
    centres = np.arange(0, length - 3 * size, step)[:, None] + size * np.arange(4)
    distinct, used = np.unique(centres, return_inverse=True)
    return distinct, used.reshape(-1, 4)


@lru_cache
def _window(size: int) -> np.ndarray:
    """The Gaussian window's mean over each bin, for each of the 128 values."""
    offsets = np.arange(1 - size, size) - size * (np.arange(4)[:, None] - 1.5)
    means = np.exp(-0.5 * (offsets / (2 * size)) ** 2).mean(axis=1)
    return np.repeat(np.outer(means, means), 8).astype(np.float32)


@kernel(fastmath=True, error_model="numpy", inline="always")
def _orient_row(pixels: np.ndarray, y: int, dx: np.ndarray, planes: np.ndarray) -> None:
    """Share the gradient magnitudes of row `y` out among `planes` (8, width)."""
    height, width = pixels.shape
    row, above, below = pixels[y], pixels[max(y - 1, 0)], pixels[min(y + 1, height - 1)]
    half, one = np.float32(0.5), np.float32(1)
    inner, right = dx[1:], row[2:]
    for x in range(width - 2):
        inner[x] = half * (right[x] - row[x])
    dx[0], dx[-1] = row[1] - row[0], row[-1] - row[-2]
    factor = half if 0 < y < height - 1 else one
    magnitudes, turns = planes[7], dx
    for x in range(width):
        across, down = dx[x], factor * (below[x] - above[x])
        magnitudes[x] = np.sqrt(across * across + down * down)
        # VLFeat's cubic for atan2, here in eighths of a turn.
        rise = abs(down) + _TINY
        ratio = (abs(across) - rise) / (abs(across) + rise)
        turn = one + (np.float32(0.231857) * ratio * ratio - np.float32(1.231859)) * ratio
        turn = turn if across >= 0 else np.float32(4) - turn
        turns[x] = turn if down >= 0 else np.float32(8) - turn
    for orientation in range(8):  # The last plane overwrites the magnitudes as it reads them.
        plane, centre = planes[orientation], np.float32(orientation)
        for x in range(width):
            gap = abs(turns[x] - centre)
            plane[x] = magnitudes[x] * max(one - min(gap, np.float32(8) - gap), np.float32(0))


@kernel(fastmath=True, error_model="numpy")
def _sum_bins(pixels: np.ndarray, ys: np.ndarray, xs: np.ndarray, size: int) -> np.ndarray:
    """Orientation histograms (len(ys), len(xs), 8), summed only where a patch samples them."""
    height, width = pixels.shape
    span = 2 * size - 1
    triangle = (size - np.abs(np.arange(1 - size, size))).astype(np.float32) / np.float32(size**2)
    bins = np.empty((len(ys), len(xs), 8), np.float32)
    recent = np.empty((span, 8, width), np.float32)  # A ring of the latest rows.
    column_sums, dx = np.empty((8, width), np.float32), np.empty(width, np.float32)
    padded = np.empty((width + span - 1) * 8, np.float32)  # The same sums, pixel by pixel.
    flat_sums, ready = column_sums.reshape(-1), 0
    for i, centre in enumerate(ys):
        for y in range(max(ready, centre - size + 1), min(centre + size, height)):
            _orient_row(pixels, y, dx, recent[y % span])
        ready = centre + size
        flat_sums[:] = 0
        for tap in range(span):
            y = min(max(centre + tap + 1 - size, 0), height - 1)
            weight, planes = triangle[tap], recent[y % span].reshape(-1)
            for at in range(len(planes)):
                flat_sums[at] += weight * planes[at]
        inside = padded[8 * (size - 1) :]
        for x in range(width):
            for orientation in range(8):
                inside[8 * x + orientation] = column_sums[orientation, x]
        for at in range(8 * (size - 1)):
            padded[at], inside[8 * width + at] = inside[at % 8], column_sums[at % 8, width - 1]
        for j, x in enumerate(xs):
            a = b = c = d = e = f = g = h = np.float32(0)  # Named, so that they stay in registers.
            for tap in range(span):
                w, p = triangle[tap], padded[8 * (x + tap) :]
                a, b, c, d = a + w * p[0], b + w * p[1], c + w * p[2], d + w * p[3]
                e, f, g, h = e + w * p[4], f + w * p[5], g + w * p[6], h + w * p[7]
            for orientation, total in enumerate((a, b, c, d, e, f, g, h)):
                bins[i, j, orientation] = total
    return bins


@kernel(fastmath=True, error_model="numpy")
def _gather(
    bins: np.ndarray, bin_rows: np.ndarray, bin_columns: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """Each patch's 16 histograms, normalised."""
    values = np.empty((len(bin_rows), len(bin_columns), 128), np.float32)
    for i in range(len(bin_rows)):
        for j in range(len(bin_columns)):
            value = values[i, j]
            for cell in range(16):
                y, x = np.uint32(bin_rows[i, cell // 4]), np.uint32(bin_columns[j, cell % 4])
                for orientation in range(8):
                    value[8 * cell + orientation] = bins[y, x, orientation]
            energy = np.float32(0)
            for d in range(128):
                value[d] *= window[d]
                energy += value[d] * value[d]
            scale, energy = np.float32(1) / (np.sqrt(energy) + _TINY), np.float32(0)
            for d in range(128):
                value[d] = min(value[d] * scale, np.float32(0.2))
                energy += value[d] * value[d]
            scale = np.float32(1) / (np.sqrt(energy) + _TINY)
            for d in range(128):
                value[d] *= scale
    return values


@kernel(fastmath=True, error_model="numpy")
def _to_bytes(values: np.ndarray, root: bool) -> np.ndarray:
    """Round unit-length descriptors to bytes. RootSIFT takes the root of each value's share."""
    stored = np.empty(values.shape, np.uint8)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            value, out = values[i, j], stored[i, j]
            if root:
                total = _TINY
                for d in range(len(value)):
                    total += value[d]
                for d in range(len(value)):
                    value[d] = np.sqrt(value[d] / total)
            for d in range(len(value)):
                out[d] = np.int32(min(np.float32(512) * value[d], np.float32(255)))
    return stored
