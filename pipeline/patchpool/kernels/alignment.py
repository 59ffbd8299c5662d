"""How much two pictures still differ once one is moved onto the other as well as it can be."""

import numpy as np

from patchpool.runtime.compiling import kernel

_ROUNDS = 8
_MOST_SHIFT = 0.1  # Of a side, at any edge.


@kernel(fastmath=True, error_model="numpy")
def align(one: np.ndarray, two: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Improve `warp` by Lucas and Kanade's method, on two squares (side, side) of one size.

    A warp is (shift, stretch) across, (shift, stretch) down, then the gain and offset of `two`.
    Shifts are shares of the side, so a warp found on small squares suits larger ones.
    """
    side, warp, row = len(one), warp.copy(), np.empty(6)
    rim = _rim(side)
    for _ in range(_ROUNDS):
        moved = _moved(two, warp)
        normal, pull = 1e-3 * np.eye(6), np.zeros(6)
        for y in range(rim, side - rim):
            for x in range(rim, side - rim):
                left, right, up, down = (
                    moved[y, x - 1],
                    moved[y, x + 1],
                    moved[y - 1, x],
                    moved[y + 1, x],
                )
                if min(left, right, up, down) < 0:
                    continue
                row[0] = side * (right - left + one[y, x + 1] - one[y, x - 1]) / 4
                row[2] = side * (down - up + one[y + 1, x] - one[y - 1, x]) / 4
                row[1], row[3] = (
                    row[0] * ((x + 0.5) / side - 0.5),
                    row[2] * ((y + 0.5) / side - 0.5),
                )
                row[4], row[5] = moved[y, x], 1
                gap = one[y, x] - warp[4] * moved[y, x] - warp[5]
                for i in range(6):
                    pull[i] += row[i] * gap
                    for j in range(6):
                        normal[i, j] += row[i] * row[j]
        step = _solve(normal, pull)
        warp += step
        if not is_slight(warp) or np.abs(step[:4]).max() * side < 0.02:
            break
    return warp


@kernel()
def is_slight(warp: np.ndarray) -> bool:
    """Whether a warp moves little, and changes the brightness little."""
    across, down = abs(warp[0]) + abs(warp[1]) / 2, abs(warp[2]) + abs(warp[3]) / 2
    is_near = max(across, down) <= _MOST_SHIFT
    return is_near and 0.8 < warp[4] < 1.25 and abs(128 * (warp[4] - 1) + warp[5]) < 16


@kernel(fastmath=True, error_model="numpy")
def worst_gap(one: np.ndarray, two: np.ndarray, warp: np.ndarray, cell: int) -> float:
    """The root mean square difference in the worst cell of `cell` by `cell` pixels.

    Resampling and compression leave differences along sharp edges, so where there are any, a
    difference counts for less. A new object or flaw has edges in one picture only.
    """
    moved, worst, rim = _moved(two, warp), 0.0, _rim(len(one))
    for top in range(rim, len(one) - rim - cell + 1, cell // 2):
        for left in range(rim, len(one) - rim - cell + 1, cell // 2):
            gaps, edges, count = 0.0, 0.0, 0
            for y in range(top, top + cell):
                for x in range(left, left + cell):
                    if min(moved[y - 1, x - 1], moved[y + 1, x + 1]) < 0:
                        continue
                    gaps += (one[y, x] - warp[4] * moved[y, x] - warp[5]) ** 2
                    edges += min(_steepness(one, y, x), _steepness(moved, y, x))
                    count += 1
            if 2 * count > cell * cell:
                worst = max(worst, gaps / (count + edges / 400))
    return np.sqrt(worst)


@kernel()
def _rim(side: int) -> int:
    """The pixels along each edge that are not compared: a shifted copy may be padded there."""
    return 2 + side // 32


@kernel(fastmath=True, inline="always")
def _steepness(picture: np.ndarray, y: int, x: int) -> float:
    across, down = picture[y, x + 1] - picture[y, x - 1], picture[y + 1, x] - picture[y - 1, x]
    return across * across + down * down


@kernel(fastmath=True, error_model="numpy")
def _moved(picture: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """`picture` read bilinearly at the warped places, and -1 where those lie outside it."""
    side = len(picture)
    first, last = _rim(side) - 1, side - _rim(side)
    places = np.arange(side) + 0.5 - side / 2
    across = places * (1 + warp[1]) + side * (0.5 + warp[0]) - 0.5
    down = places * (1 + warp[3]) + side * (0.5 + warp[2]) - 0.5
    moved = np.full((side, side), -1, np.float32)
    for y in range(side):
        if first <= down[y] < last:
            top, v = int(down[y]), down[y] - int(down[y])
            for x in range(side):
                if first <= across[x] < last:
                    left, u = int(across[x]), across[x] - int(across[x])
                    upper = (1 - u) * picture[top, left] + u * picture[top, left + 1]
                    lower = (1 - u) * picture[top + 1, left] + u * picture[top + 1, left + 1]
                    moved[y, x] = (1 - v) * upper + v * lower
    return moved


@kernel(error_model="numpy")
def _solve(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination for a positive definite matrix, which spares loading LAPACK."""
    for i in range(len(values)):
        for other in range(len(values)):
            if other != i:
                factor = matrix[other, i] / matrix[i, i]
                values[other] -= factor * values[i]
                for j in range(len(values)):
                    matrix[other, j] -= factor * matrix[i, j]
    for i in range(len(values)):
        values[i] /= matrix[i, i]
    return values
