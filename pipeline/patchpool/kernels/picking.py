"""Choosing which unlabelled images a person should look at next.

Each pick stands in for the images near it. Picks are made one by one, each to stand in for as much
doubt as no labelled image or earlier pick does (greedy facility location). So they are uncertain
and varied, and a lone oddity waits behind a group.
"""

import heapq
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from patchpool.kernels.certainty import UNKNOWN, Answers, lead, nearest_distances, squared_distances

WHYS = "informative", "random", "unknown", "typical", "disputed"
INFORMATIVE, RANDOM, STRANGE, TYPICAL, DISPUTED = range(len(WHYS))

_RANDOM_SHARE = 0.2
_DOUBTFUL_SHARE = 0.3  # Doubt falls by a factor of e over this share of the images.
_USUALLY_UNKNOWN, _MOST_AVOIDED = 0.06, 0.1  # Shares of the images.
_MOST_CANDIDATES = 2000
_MOST_GROUPS = 40


class Pick(NamedTuple):
    image: int
    why: int


def pick_next(
    answers: Answers, seen: np.ndarray, sizes: np.ndarray, draw: np.ndarray, count: int
) -> list[Pick]:
    """Up to `count` of the images that have these `answers`, the most useful first.

    `seen` has the sketches of the images that people have labelled or left out, `sizes` each
    class's number of labels, and `draw` the images in a random order that never changes.
    """
    points, is_strange = answers.sketches, answers.status == UNKNOWN
    doubts, has_classes = np.ones(len(points)), len(sizes) > 1
    if has_classes and len(points):
        ranks = lead(answers.probabilities).argsort(kind="stable").argsort() / len(points)
        rarity = np.sqrt(np.median(sizes) / sizes).clip(0.5, 2)[answers.probabilities.argmax(1)]
        doubts = np.exp(-ranks / _DOUBTFUL_SHARE) * rarity
    strange = is_strange.sum() / max(len(points), 1) / 2
    if (surplus := min(2 * strange - _USUALLY_UNKNOWN, _MOST_AVOIDED)) > 0:
        gaps = np.where(is_strange, 0, nearest_distances(points, seen))  # Some junk was missed.
        doubts[gaps > np.quantile(gaps, 1 - surplus, method="lower")] = 0
    streams = {
        INFORMATIVE if has_classes else TYPICAL: (
            1 - _RANDOM_SHARE - strange,
            _cover(points, doubts * ~is_strange, seen),
        ),
        RANDOM: (_RANDOM_SHARE, iter(draw.tolist())),
        STRANGE: (strange, _cover(points, 1.0 * is_strange, seen)),
    }
    return _interleave(streams, count)


def groups_of(points: np.ndarray) -> np.ndarray:
    """A group for each of some sketches, numbered from the largest."""
    count = min(int(np.sqrt(len(points) / 2)) + 1, _MOST_GROUPS, len(points))
    picks = _cover(points, np.ones(len(points)), points[:0])
    centres = points[[next(picks) for _ in range(count)]]
    nearest = squared_distances(points, centres).argmin(axis=1) if count else np.empty(0, int)
    return np.argsort(-np.bincount(nearest), kind="stable").argsort()[nearest]


def _cover(points: np.ndarray, weights: np.ndarray, seen: np.ndarray) -> Iterator[int]:
    """The images that have any weight, in the order of how much further weight each covers."""
    some, weights = _candidates(weights)
    gaps, apart = nearest_distances(points[some], seen), squared_distances(*[points[some]] * 2)
    reach = max(np.median(gaps) if len(seen) > 1 else apart.mean() / 2, 1e-12) if len(some) else 1
    likeness, covered = np.exp(-apart / reach), np.exp(-gaps / reach)
    heap = [(-np.inf, at) for at in range(len(some))]
    while heap:  # A gain only ever falls, so most need not be worked out again.
        at = heapq.heappop(heap)[1]
        gain = float(np.maximum(likeness[at] - covered, 0) @ weights)
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, at))
        else:
            covered = np.maximum(covered, likeness[at])
            yield int(some[at])


def _candidates(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of very many, a sample whose weights stand for the rest (priority sampling)."""
    priorities = weights / (1 - np.random.default_rng(0).random(len(weights)))
    order = np.argsort(-priorities, kind="stable")[: np.count_nonzero(weights)]
    some, rest = np.split(order, [_MOST_CANDIDATES])
    return some, np.maximum(weights[some], priorities[rest].max(initial=0)).astype(np.float32)


def _interleave(streams: Mapping[int, tuple[float, Iterator[int]]], count: int) -> list[Pick]:
    """Take from each stream in turn, so that any start of the list has about their shares."""
    picks = dict[int, int]()
    heap = [(0.5 / share, why) for why, (share, _) in streams.items() if share]
    heapq.heapify(heap)
    while heap and len(picks) < count:
        due, why = heapq.heappop(heap)
        share, stream = streams[why]
        if (image := next((one for one in stream if one not in picks), None)) is not None:
            picks[image] = why
            heapq.heappush(heap, (due + 1 / share, why))
    return [Pick(*pair) for pair in picks.items()]
