"""One word's pooling regions: a binary tree of straight cuts through the image plane.

At each node the direction is the leading LDA direction of the labelled places, and the cut is the
midpoint with the least weighted entropy. Nodes are numbered as in a heap: the children of `i` are
`2 i + 1` and `2 i + 2`. A cut is `(nx, ny, offset)`, and a place goes to the second child where
`nx x + ny y > offset`. A leaf's cut is all zeros: everything goes to its first child, so every
tree has the same shape.
"""

import numpy as np

from patchpool.runtime.compiling import kernel

_BITS = 11  # Projections are sorted as integers of twice this many bits, one radix pass each.
_DIGIT = (1 << _BITS) - 1


def pyramid(depth: int) -> np.ndarray:
    """The cuts (2**depth - 1, 3) of a spatial pyramid: halve width and height in turn."""
    cuts, centres = np.zeros((2**depth - 1, 3)), np.zeros((2 ** (depth + 1) - 1, 2))
    for node in range(len(cuts)):
        level = (node + 1).bit_length() - 1
        normal = np.eye(2)[level % 2]
        cuts[node] = *normal, normal @ centres[node]
        shift = normal / 2 ** (level // 2 + 2)
        centres[2 * node + 1], centres[2 * node + 2] = centres[node] - shift, centres[node] + shift
    return cuts


def entropy_table(largest: int) -> np.ndarray:
    """`n log n` for every count up to `largest`."""
    counts = np.arange(largest + 1)
    return counts * np.log(np.maximum(counts, 1))


@kernel(error_model="numpy")
def grow(
    places: np.ndarray,
    labels: np.ndarray,
    classes: int,
    depth: int,
    min_points: int,
    n_log_n: np.ndarray,
) -> np.ndarray:
    """Learn the cuts (2**depth - 1, 3) from `places` (n, 2) with class `labels` (n,)."""
    cuts = np.zeros((2**depth - 1, 3))
    places, labels = places.copy(), labels.copy()
    starts, stops = np.zeros(2 ** (depth + 1), np.int64), np.zeros(2 ** (depth + 1), np.int64)
    stops[0] = len(labels)
    for node in range(len(cuts)):  # The children of a leaf keep their empty spans.
        start, stop = starts[node], stops[node]
        if stop - start < min_points:
            continue
        here, labelled = places[start:stop], labels[start:stop]
        sizes, nx, ny = _discriminant(here, labelled, classes)
        if sizes[labelled[0]] == stop - start:
            continue
        left = _best_cut(_sort_along(here, labelled, nx, ny), labelled, sizes, n_log_n)
        if left == 0:
            continue
        below = nx * here[left - 1, 0] + ny * here[left - 1, 1]
        above = nx * here[left, 0] + ny * here[left, 1]
        cuts[node, 0], cuts[node, 1], cuts[node, 2] = nx, ny, (below + above) / 2
        starts[2 * node + 1], stops[2 * node + 1] = start, start + left
        starts[2 * node + 2], stops[2 * node + 2] = start + left, stop
    return cuts


@kernel(error_model="numpy")
def _discriminant(
    places: np.ndarray, labels: np.ndarray, classes: int
) -> tuple[np.ndarray, float, float]:
    """The size of each class, and the unit direction that separates them best.

    Maximising between-class over total scatter gives Fisher's direction, and unlike the
    within-class scatter the total is singular only for places on one line.
    """
    sizes, sums = np.zeros(classes, np.int64), np.zeros((classes, 2))
    xx = xy = yy = 0.0
    for i in range(len(labels)):
        x, y = np.float64(places[i, 0]), np.float64(places[i, 1])
        sizes[labels[i]] += 1
        sums[labels[i], 0] += x
        sums[labels[i], 1] += y
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    n = len(labels)
    mx, my = sums[:, 0].sum() / n, sums[:, 1].sum() / n
    xx, xy, yy = xx - n * mx * mx, xy - n * mx * my, yy - n * my * my
    ridge = 1e-9 * abs(xx + yy) + 1e-12 * n
    # Whiten by the Cholesky factor [[a, 0], [b, c]], and take the class means' principal axis.
    a = np.sqrt(xx + ridge)
    b = xy / a
    c = np.sqrt(yy + ridge - b * b)
    uu = uv = vv = 0.0
    for label in range(classes):
        size = sizes[label]
        if size > 0:
            u = (sums[label, 0] / size - mx) / a
            v = (sums[label, 1] / size - my - b * u) / c
            uu, uv, vv = uu + size * u * u, uv + size * u * v, vv + size * v * v
    angle = np.arctan2(2 * uv, uu - vv) / 2
    ny = np.sin(angle) / c
    nx = (np.cos(angle) - b * ny) / a
    length = np.copysign(np.hypot(nx, ny), nx if abs(nx) >= abs(ny) else ny)
    return sizes, nx / length, ny / length


@kernel()
def _sort_along(places: np.ndarray, labels: np.ndarray, nx: float, ny: float) -> np.ndarray:
    """Sort places and labels by projection, in place. Returns the projections as integers.

    Projections lie within ±0.75, so places less than 4e-7 apart may count as tied.
    """
    ranks = np.empty(len(labels), np.uint32)
    for i in range(len(labels)):
        ranks[i] = (nx * places[i, 0] + ny * places[i, 1] + 0.75) * ((1 << 2 * _BITS) / 1.5003)
    pairs = places.view(np.uint64).reshape(-1)
    spare = np.empty_like(ranks), np.empty_like(pairs), np.empty_like(labels)
    _radix_pass(0, ranks, pairs, labels, *spare)
    _radix_pass(_BITS, *spare, ranks, pairs, labels)
    return ranks


@kernel()
def _radix_pass(
    shift: int,
    ranks: np.ndarray,
    places: np.ndarray,
    labels: np.ndarray,
    new_ranks: np.ndarray,
    new_places: np.ndarray,
    new_labels: np.ndarray,
) -> None:
    ends = np.zeros(_DIGIT + 1, np.uint32)
    for rank in ranks:
        ends[(rank >> shift) & _DIGIT] += 1
    total = 0
    for digit in range(len(ends)):
        ends[digit], total = total, total + ends[digit]
    for i in range(len(ranks)):
        digit = (ranks[i] >> shift) & _DIGIT
        to = ends[digit]
        new_ranks[to], new_places[to], new_labels[to] = ranks[i], places[i], labels[i]
        ends[digit] = to + 1


@kernel()
def _best_cut(ranks: np.ndarray, labels: np.ndarray, sizes: np.ndarray, n_log_n: np.ndarray) -> int:
    """How many sorted points lie before the cut of least entropy; 0 if all of them are tied.

    For counts `n_c` that sum to `n`, `n` times the entropy is `n log n - Σ n_c log n_c`.
    """
    n, before, after = len(labels), np.zeros(len(sizes), np.uint32), sizes.astype(np.uint32)
    within, least, best = 0.0, np.inf, 0
    for left in range(1, n):
        label = labels[left - 1]
        gained, lost = before[label] + np.uint32(1), after[label] - np.uint32(1)
        within += (n_log_n[gained] - n_log_n[before[label]]) + (
            n_log_n[lost] - n_log_n[after[label]]
        )
        before[label], after[label] = gained, lost
        entropy = n_log_n[np.uint64(left)] + n_log_n[np.uint64(n - left)] - within
        if entropy < least - 1e-9 and ranks[left - 1] != ranks[left]:
            least, best = entropy, left
    return best
