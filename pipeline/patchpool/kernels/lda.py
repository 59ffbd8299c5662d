"""Linear discriminant analysis with a ridge, for classes that are equally likely.

Class `c` scores `(x - m) · w - reach · (m_c - m) · w / 2`, where `w = (S + I / 2C)⁻¹ (m_c - m)`,
`m_c` is its mean, `m` the mean of those, and `S` the scatter within classes. That is a ridge
regression onto the classes, with its outputs mixed (Hastie, Buja and Tibshirani 1995), so it needs
nothing but inner products. Unlike one-vs-rest SVMs, it tells similar classes apart by what varies
least within all of them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # It loads its parts when they are used, and predicting uses none.

from patchpool.kernels.problem import Problem, Solution
from patchpool.runtime import parallel


class Fit(NamedTuple):
    """A ridge regression onto some targets."""

    coefficients: np.ndarray
    outputs: np.ndarray
    """Both (classes, n)."""
    misses: Callable[[], np.ndarray]
    """(classes, n): by how much each vector would miss its targets if it alone were left out."""


Regression = Callable[[float], Fit]

REACH = 0.75
"""How far out towards their class's mean new vectors lie. Textbook LDA has 1, but the directions
are fitted to the very vectors that the means come from, so others fall short. That is for a class
of the usual size: `_reaches` says how much shorter they fall in a smaller one."""
_LEAST_RIDGE = 1e-6  # Of the trace: with less, float32's rounding can make the matrix indefinite.


def scaled_C(images: int) -> float:
    """For standardised vectors. The scatter grows with the images, so the ridge must too."""
    return 3000 / images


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
    regress = regression(problem.rows, targets := members - is_known[:, None] / known, balance)
    least = _LEAST_RIDGE * problem.energies() @ balance

    def solve(C: float) -> Solution:
        coefficients, outputs, misses = regress(max(0.5 / C, least))
        mix = np.linalg.inv(np.eye(len(members)) - outputs @ averages.T)
        scores = mix @ outputs
        means = scores @ averages.T
        centre = means.sum(axis=1) / known
        heights = means.diagonal() - centre
        if len(set(sizes[is_known])) > 1:
            alone = np.vecdot(mix @ (targets - misses()), averages) - centre
            heights = heights * _reaches(alone / np.maximum(heights, 1e-30), sizes)
        offsets = -centre - REACH / 2 * np.where(is_known, heights, 2 * heights.max())
        mixed = mix.astype(coefficients.dtype) @ coefficients
        return Solution(mixed, scores + offsets[:, None], offsets)

    return parallel.imap(solve, Cs)


def _reaches(found: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each class's reach, relative to the usual. `found` has those of vectors left out in turn.

    The mean of n vectors is partly noise, which new vectors do not share: they reach n / (n + b).
    """
    if not (several := sizes > 1).any():
        return np.ones(len(sizes))
    noise = np.median(sizes[several] * (1 / found[several].clip(0.05, 1) - 1))
    reaches = sizes / np.maximum(sizes + noise, 1)
    return (reaches / np.median(reaches[sizes > 0])).clip(max=1 / REACH)


def _dual_regression(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Regression:
    seen = np.flatnonzero(weights)
    wanted = targets[:, seen].T.astype(np.float32)

    def regress(ridge: float) -> Fit:
        matrix, coefficients = rows[np.ix_(seen, seen)], np.zeros(targets.shape, np.float32)
        matrix[np.diag_indices_from(matrix)] += ridge / weights[seen]
        factor = scipy.linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        coefficients[:, seen] = scipy.linalg.cho_solve(factor, wanted, check_finite=False).T

        def misses() -> np.ndarray:
            inverse, diagonal = (
                np.triu(scipy.linalg.lapack.strtri(factor[0])[0]),
                np.ones(len(rows)),
            )
            diagonal[seen] = np.vecdot(inverse, inverse)
            return coefficients / diagonal

        return Fit(coefficients, coefficients @ rows, misses)

    return regress


def _primal_regression(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Regression:
    rows = rows.astype(np.float64)  # The coefficients are differences, divided by the ridge.
    weighted = rows.T * weights
    scatter, sums = weighted @ rows, weighted @ targets.T

    def regress(ridge: float) -> Fit:
        factor = scipy.linalg.cho_factor(scatter + ridge * np.eye(len(sums)))
        outputs = (rows @ scipy.linalg.cho_solve(factor, sums)).T

        def misses() -> np.ndarray:
            leverages = np.vecdot(rows, scipy.linalg.cho_solve(factor, weighted).T)
            return (targets - outputs) / np.maximum(1 - leverages, 1e-9)

        return Fit((targets - outputs) * weights / ridge, outputs, misses)

    return regress
