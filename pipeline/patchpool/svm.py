"""One-vs-rest linear SVMs by dual coordinate descent (Hsieh et al. 2008).

Each minimises `(|w|² + b²) / 2 + Σ Cᵢ max(0, 1 - yᵢ (w·xᵢ + b))²`, as LIBLINEAR does by default.
With fewer vectors than dimensions the solver works on their Gram matrix, which every class, fold
and value of C then shares.
"""

import numpy as np
from numba import njit

from patchpool import parallel
from patchpool.progress import track

_SLAB = 4096  # Columns that are turned into float32 at a time.
_TOLERANCE = 0.01
_MAX_PASSES = 2000


class Problem:
    """Vectors, ready for fitting on any subset of them.

    `rows` is their Gram matrix plus 1, or else the vectors themselves with a 1 appended.
    """

    def __init__(self, rows: np.ndarray, is_gram: bool) -> None:
        self._rows, self._is_gram = rows, is_gram
        self._energies = rows.diagonal().copy() if is_gram else np.vecdot(rows, rows)

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Problem":
        """The cheaper form for `vectors` (n, dimension) of any float type."""
        count, dimension = vectors.shape
        if count < 2 * dimension:
            rows = gram(vectors)
            rows += 1
            return cls(rows, is_gram=True)
        rows = np.ones((count, dimension + 1), np.float32)
        rows[:, :-1] = vectors
        return cls(rows, is_gram=False)

    def __len__(self) -> int:
        return len(self._rows)

    def solve(
        self, members: np.ndarray, costs: np.ndarray, start: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit one SVM for each row of `members` (classes, n), which marks its positives.

        `costs` (n,) is each vector's C; one whose cost is 0 is left out. Returns each vector's
        signed coefficient and its score, both (classes, n). `start` is an earlier solution.
        """
        coefficients = np.zeros(members.shape) if start is None else start.copy()

        def fit(piece: slice) -> np.ndarray:
            states = coefficients[piece].astype(np.float32) @ self._rows
            for member, own, state in zip(members[piece], coefficients[piece], states, strict=True):
                _descend(self._rows, self._is_gram, self._energies, member, costs, own, state)
            return states if self._is_gram else states @ self._rows.T

        scores = parallel.imap(fit, parallel.pieces(len(members), 4))
        return coefficients, np.concatenate(list(scores))


def hyperplanes(vectors: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights (classes, dimension) and biases (classes,) of a solution."""
    single = coefficients.astype(np.float32)
    slabs = parallel.imap(
        lambda slab: single @ vectors[:, slab].astype(np.float32),
        parallel.pieces(vectors.shape[1], _SLAB),
    )
    return np.concatenate(list(slabs), axis=1), single.sum(axis=1)


def gram(vectors: np.ndarray) -> np.ndarray:
    """`vectors @ vectors.T` in float32, without a float32 copy of them all."""
    count, dimension = vectors.shape
    bands = parallel.pieces(count, min(1024, -(-count // 4)))
    tiles = [(a, b) for a in bands for b in bands if a.start < b.start] + [(a, a) for a in bands]
    products = np.zeros((count, count), np.float32)
    slab = np.empty((count, min(_SLAB, dimension)), np.float32)

    def convert(band: slice) -> None:
        single[band] = vectors[band, columns]

    def multiply(tile: tuple[slice, slice]) -> None:
        products[tile] += single[tile[0]] @ single[tile[1]].T

    for columns in track(parallel.pieces(dimension, _SLAB), "Gram matrix"):
        single = slab[:, : columns.stop - columns.start]
        parallel.each(convert, bands)
        parallel.each(multiply, tiles)
    for a, b in tiles[: -len(bands)]:
        products[b, a] = products[a, b].T
    return products


@njit(nogil=True, cache=True, fastmath=True)
def _descend(
    rows: np.ndarray,
    is_gram: bool,
    energies: np.ndarray,
    member: np.ndarray,
    costs: np.ndarray,
    coefficients: np.ndarray,
    state: np.ndarray,
) -> None:
    """Optimise `coefficients` in place, keeping `state = coefficients @ rows`.

    For a Gram matrix that state is every vector's score. Otherwise it is the weights.
    """
    order, random = np.flatnonzero(costs), 12345
    active = len(order)
    for done in range(_MAX_PASSES):
        for at in range(active - 1):  # Shuffle, with a generator that no other thread shares.
            random = (random * 48271) % 2147483647
            other = at + random % (active - at)
            order[at], order[other] = order[other], order[at]
        worst, kept = 0.0, 0
        for at in range(active):
            i = order[at]
            row, score = rows[i], np.float32(0)
            if is_gram:
                score = state[i]
            else:
                for d in range(len(row)):
                    score += row[d] * state[d]
            sign, softness = (1.0 if member[i] else -1.0), 0.5 / costs[i]
            alpha = sign * coefficients[i]
            gradient = sign * score - 1 + softness * alpha
            if alpha == 0 and gradient >= 0:
                continue  # Outside the margin: set aside until the next full pass.
            order[kept], order[at] = i, order[kept]
            kept, worst = kept + 1, max(worst, abs(gradient))
            updated = sign * max(alpha - gradient / (energies[i] + softness), 0.0)
            change, coefficients[i] = np.float32(updated - coefficients[i]), updated
            for d in range(len(row)):
                state[d] += change * row[d]
        if worst < _TOLERANCE and active == len(order):
            return
        active = len(order) if worst < _TOLERANCE or done % 8 == 7 else kept
