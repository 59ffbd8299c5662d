"""95% intervals for an accuracy, and for the difference between two on the same test images.

Photos of one group, and one image tested in several splits, are not independent evidence. So the
standard error is clustered by unit, and the spread between splits is added to it.
"""

from typing import NamedTuple

import numpy as np

_Z = 1.96


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def accuracy_interval(right: np.ndarray, tested: np.ndarray, units: np.ndarray) -> Interval:
    """Wilson's interval. `right` and `tested` are (splits, samples), and `units` (samples,)."""
    mean, error, count = _estimate(right, tested, units)
    n = mean * (1 - mean) / error**2 if 0 < mean < 1 and error > 1e-9 else count
    centre = (mean + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * np.sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Interval(mean, max(centre - reach, 0.0), min(centre + reach, 1.0))


def difference_interval(
    right: np.ndarray, baseline: np.ndarray, tested: np.ndarray, units: np.ndarray
) -> Interval:
    """Paired, with a continuity correction so that a handful of images decides nothing."""
    mean, error, count = _estimate(right.astype(int) - baseline, tested, units)
    reach = _Z * error + 1 / count
    return Interval(mean, mean - reach, mean + reach)


def _estimate(
    values: np.ndarray, tested: np.ndarray, units: np.ndarray
) -> tuple[float, float, int]:
    """The mean over splits, its standard error, and the number of units tested."""
    shares = tested / tested.sum(axis=1, keepdims=True)
    means = (values * shares).sum(axis=1)
    by_unit = np.bincount(units, ((values - means.mean()) * shares).mean(axis=0))
    between = means.var(ddof=1) / len(means) if len(means) > 1 else 0
    count = len(np.unique(units[tested.any(axis=0)]))
    return float(means.mean()), float(np.sqrt((by_unit**2).sum() + between)), count
