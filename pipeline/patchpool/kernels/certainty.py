"""Thresholds on held-out answers: when one is sure, when a first look is enough, and when a photo
is unlike all that were taught."""

from functools import cache
from typing import NamedTuple

import numpy as np

from patchpool.runtime import parallel

STATUSES = "sure", "check", "unknown"
SURE, CHECK, UNKNOWN = range(3)

_SKETCH = 1024
_STRANGE = 0.035  # About this share of ordinary photos is called unknown.
_FORGONE = 0.001  # The accuracy that stopping after the first look is expected to cost.
_LEAST_CLOSER = 0.1
_FEWEST_TO_HURRY = 30


class Answers(NamedTuple):
    probabilities: np.ndarray
    """(n, classes)"""
    status: np.ndarray
    """(n,): positions in `STATUSES`."""
    sketches: np.ndarray
    """(n, at most 1,024): see `sketch`."""


def sure_threshold(scores: np.ndarray, is_right: np.ndarray, precision: float) -> float:
    """The score from which answers are right as often as `precision` says, or else infinity.

    It is judged on held-out answers, in two ways, and the lower result counts. Neither promises
    anything until half a mistake among all of them would be few enough.
    """
    slack, scores = 1 - precision, scores.astype(float).clip(1e-7, 1 - 1e-7)
    if slack * len(scores) < 0.5 - 1e-9:
        return np.inf
    order = np.argsort(-scores, kind="stable")
    scores, is_right = scores[order], is_right[order]
    mistakes, allowed = (~is_right).cumsum(), slack * np.arange(1, len(order) + 1)

    # By counting: above it there were few mistakes, with room for chance, and few were promised.
    expected = np.maximum(mistakes + np.sqrt(mistakes) + 0.5, (1 - scores).cumsum())
    counted = scores[(expected <= allowed) & (1 - scores <= 4 * slack)].min(initial=np.inf)

    # By the trend, but never below where the mistakes that were seen contradict it.
    trend = _by_trend(scores, is_right, slack)
    above = np.count_nonzero(scores >= trend)
    if above and mistakes[above - 1] > allowed[above - 1] + 1:
        trend = scores[:above][mistakes[:above] <= allowed[:above] + 1].min()
    return float(min(counted, trend))


def _by_trend(scores: np.ndarray, is_right: np.ndarray, slack: float) -> float:
    """Photos that were picked for being hard have few high scores to count, but they show how fast
    mistakes fall as scores rise. This takes the slowest fall that fits them about as well as any.
    """
    odds, slopes = np.log(scores / (1 - scores)), np.geomspace(0.05, 1, 100)
    fits = -np.logaddexp(0, -np.outer(slopes, np.where(is_right, odds, -odds))).sum(axis=1)
    worst = min(3 * slack, 0.5)  # At the threshold itself. Most sure answers lie far above it.
    return 1 / (1 + (worst / (1 - worst)) ** (1 / slopes[fits >= fits.max() - 0.25].min()))


def lead(chances: np.ndarray) -> np.ndarray:
    """By how much the likeliest class is ahead of the next, for `chances` (n, classes)."""
    ordered = np.sort(chances)
    return np.take(ordered, -1, axis=-1) - np.take(ordered, -2, axis=-1)


def enough_threshold(first: np.ndarray, whole: np.ndarray) -> float:
    """The `lead` after a first look from which a closer one is not expected to pay.

    Both arguments are held-out probabilities (n, classes): from the first look, and from all.
    """
    if len(first) < _FEWEST_TO_HURRY:
        return np.inf
    gains = whole.max(axis=1) - whole[np.arange(len(whole)), first.argmax(axis=1)]
    order = np.argsort(-(leads := lead(first)), kind="stable")
    spared = int(np.searchsorted(gains[order].cumsum(), _FORGONE * len(first), "right"))
    spared = min(spared, int((1 - _LEAST_CLOSER) * len(first)))
    return float(leads[order[spared - 1]]) if spared else np.inf


def sketch(vectors: np.ndarray) -> np.ndarray:
    """Vectors (n, dimension) folded to at most 1,024 values, at about the same distances."""
    count, dimension = vectors.shape
    if dimension <= _SKETCH:
        return vectors
    signed = np.zeros((count, (rounds := -(-dimension // _SKETCH)) * _SKETCH), np.float32)
    np.multiply(vectors, _signs(dimension), out=signed[:, :dimension])
    return signed.reshape(count, rounds, _SKETCH).sum(axis=1)


@cache
def _signs(count: int) -> np.ndarray:
    """Models depend on these, and this generator's stream never changes."""
    return np.random.RandomState(0).choice(np.array([-1, 1], np.float32), count)


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    lengths = np.vecdot(points, points)[:, None] + np.vecdot(others, others)
    return np.maximum(lengths - 2 * (points @ others.T), 0)


def nearest_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each point's squared distance from the nearest of `others`; infinite if there are none."""
    found = parallel.imap(
        lambda piece: squared_distances(points[piece], others).min(axis=1, initial=np.inf),
        parallel.pieces(len(points), 512),
    )
    return np.concatenate([np.empty(0, np.float32), *found])


def strange_threshold(points: np.ndarray, folds: np.ndarray) -> float:
    """The squared distance from the nearest of `points` that few photos like them exceed.

    It is a mean over the farthest, which varies less than any one of them.
    """
    distances = np.concatenate(
        [nearest_distances(points[folds == f], points[folds != f]) for f in np.unique(folds)]
    )
    if len(distances) * _STRANGE < 1:  # With so few, even the farthest is often passed.
        return float(distances.max()) * (1 + 1 / len(distances))
    return float(np.sort(distances)[-round(2 * _STRANGE * len(distances)) :].mean())
