"""One-vs-rest linear SVMs by dual coordinate descent (Hsieh et al. 2008).

Each minimises `(|w|² + b²) / 2 + Σ Cᵢ max(0, 1 - yᵢ (w·xᵢ + b))²`, as LIBLINEAR does by default.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from patchpool.kernels.problem import Problem, Solution
from patchpool.runtime import parallel
from patchpool.runtime.compiling import late_kernel

_TOLERANCE = 0.01
_MAX_PASSES = 2000


def svm_path(
    problem: Problem, members: np.ndarray, weights: np.ndarray, Cs: Sequence[float]
) -> Iterator[Solution]:
    """A solution for each of `Cs`, each starting from the one before.

    A row of `members` (classes, n) marks a class's vectors. `weights` (n,) multiply each vector's
    C, and one whose weight is 0 is left out.
    """
    (rows, is_gram), energies = problem, problem.energies()
    coefficients = np.zeros(members.shape)

    def fit(costs: np.ndarray, piece: slice) -> np.ndarray:
        states = coefficients[piece].astype(np.float32) @ rows
        for member, own, state in zip(members[piece], coefficients[piece], states, strict=True):
            _descend(rows, is_gram, energies, member, costs, own, state)
        return states if is_gram else states @ rows.T

    for C in Cs:
        scores = list(parallel.imap(partial(fit, C * weights), parallel.pieces(len(members), 4)))
        yield Solution(coefficients.astype(np.float32), np.concatenate(scores))


@late_kernel(fastmath=True)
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
