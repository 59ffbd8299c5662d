"""Zhang et al.'s refinements of an activation map: multi-pooling and spatial weighting."""

from collections.abc import Sequence

from patchpool.kernels.grids import Frame, Grid
from patchpool.runtime.devices import Array, namespace


def multi_pool(grid: Grid, sizes: Sequence[int], stride: int) -> list[Grid]:
    """The grid max-pooled with each of the square windows `sizes`, smallest first.

    Size 1 is the grid itself, whatever the stride. A window is cut down to a smaller grid.
    """
    xp, values, (x, y, dx, dy) = namespace(grid.values), grid.values, grid.frame
    pooled = [grid] if 1 in sizes else []
    for size in range(2, max(sizes) + 1):  # Each window is four of the previous size.
        if values.shape[0] > 1:
            values, y = xp.maximum(values[:-1], values[1:]), y + dy / 2
        if values.shape[1] > 1:
            values, x = xp.maximum(values[:, :-1], values[:, 1:]), x + dx / 2
        if size in sizes:
            frame = Frame(x, y, dx * stride, dy * stride)
            pooled.append(Grid(values[::stride, ::stride], frame))
    return pooled


def weight_map(values: Array) -> Array:
    """Eq. 4: a weight from 0 to 1 for each place of `values` (rows, columns, channels).

    The channels are summed, max-pooled by 2, divided by the maximum, square-rooted and enlarged
    again by repetition. Magnitudes are summed, which changes nothing after a ReLU and gives
    signed features a meaning. An odd last row or column pools alone.
    """
    xp, sums = namespace(values), abs(values).sum(2)
    for _ in range(2):
        paired = len(sums) // 2 * 2
        sums[:paired:2] = sums[1:paired:2] = xp.maximum(sums[:paired:2], sums[1:paired:2])
        sums = sums.T
    return xp.sqrt(sums / sums.max().clip(min=1e-30))
