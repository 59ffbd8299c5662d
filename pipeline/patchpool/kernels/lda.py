"""Linear discriminant analysis with a ridge, for classes that are equally likely.

Class `c` scores `(x - m) · w - reach · (m_c - m) · w / 2`, where `w = (S + I / 2C)⁻¹ (m_c - m)`,
`m_c` is its mean, `m` the mean of those, and `S` the scatter within classes. That is a ridge
regression onto the classes, with its outputs mixed (Hastie, Buja and Tibshirani 1995), so it needs
nothing but inner products. Unlike one-vs-rest SVMs, it tells similar classes apart by what varies
least within all of them.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from patchpool.kernels.problem import Problem, Solution
from patchpool.runtime import parallel

Regression = Callable[[float], tuple[np.ndarray, np.ndarray]]
"""From a ridge to the coefficients and outputs (classes, n) that fit some targets best."""

REACH = 0.75
"""How far out towards their class's mean new vectors lie. Textbook LDA has 1, but the directions
are fitted to the very vectors that the means come from, so others fall short."""
_LEAST_RIDGE = 1e-6  # Of the trace: with less, float32's rounding can make the matrix indefinite.


def lda_path(
    problem: Problem, members: np.ndarray, weights: np.ndarray, Cs: Sequence[float]
) -> Iterator[Solution]:
    """A solution for each of `Cs`, as from `svm_path`. `weights` count only as 0 or not."""
    sizes = members @ (weights > 0).astype(float)
    is_known = sizes > 0  # A fold can hold a tiny class whole.
    known = max(1, is_known.sum())
    averages = members * (weights > 0) / np.maximum(sizes, 1)[:, None]
    balance = averages.sum(axis=0) * sizes.sum() / known
    regression = _dual_regression if problem.is_gram else _primal_regression
    regress = regression(problem.rows, members - is_known[:, None] / known, balance)
    least = _LEAST_RIDGE * problem.energies() @ balance

    def solve(C: float) -> Solution:
        coefficients, outputs = regress(max(0.5 / C, least))
        mix = np.linalg.inv(np.eye(len(members)) - outputs @ averages.T)
        scores = mix @ outputs
        means = scores @ averages.T
        centre = means.sum(axis=1) / known
        heights = means.diagonal() - centre
        offsets = -centre - REACH / 2 * np.where(is_known, heights, 2 * heights.max())
        mixed = mix.astype(coefficients.dtype) @ coefficients
        return Solution(mixed, scores + offsets[:, None], offsets)

    return parallel.imap(solve, Cs)


def _dual_regression(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Regression:
    seen = np.flatnonzero(weights)
    wanted = targets[:, seen].T.astype(np.float32)

    def regress(ridge: float) -> tuple[np.ndarray, np.ndarray]:
        matrix, coefficients = rows[np.ix_(seen, seen)], np.zeros(targets.shape, np.float32)
        matrix[np.diag_indices_from(matrix)] += ridge / weights[seen]
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        coefficients[:, seen] = cho_solve(factor, wanted, check_finite=False).T
        return coefficients, coefficients @ rows

    return regress


def _primal_regression(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Regression:
    rows = rows.astype(np.float64)  # The coefficients are differences, divided by the ridge.
    weighted = rows.T * weights
    scatter, sums = weighted @ rows, weighted @ targets.T

    def regress(ridge: float) -> tuple[np.ndarray, np.ndarray]:
        outputs = (rows @ cho_solve(cho_factor(scatter + ridge * np.eye(len(sums))), sums)).T
        return (targets - outputs) * weights / ridge, outputs

    return regress
