"""Which samples must stay together, and dividing them into folds.

Copies of one photo, and samples of one group, form a unit, and a unit is never divided. Units are
drawn in the order of a seeded hash of their pixels, so names do not matter, and added photos move
few others to another side.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import xxhash

FOLDS = 5
Unit = list[int]


class Samples(NamedTuple):
    """One item in each list for each labelled file."""

    digests: Sequence[bytes]
    """Copies of one photo share one."""
    labels: Sequence[str]
    parts: Sequence[str]
    groups: Sequence[str]


def copies_across(digests: Sequence[Hashable], train: np.ndarray, test: np.ndarray) -> int:
    """How many test samples are copies of training samples."""
    trained = set(compress(digests, train))
    return sum(digest in trained for digest in compress(digests, test))


def find_units(samples: Samples, among: Sequence[int] | None = None) -> list[Unit]:
    """The samples, or those `among` them, joined wherever they share pixels or a group."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while leaders.setdefault(key, key) != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    among = range(len(samples.labels)) if among is None else among
    for i in among:
        if samples.groups[i]:
            leaders[leader(samples.digests[i])] = leader(samples.groups[i])
    units = defaultdict(list)
    for i in among:
        units[leader(samples.digests[i])].append(i)
    return list(units.values())


def make_folds(samples: Samples, among: Sequence[int], seed: int = 0) -> np.ndarray:
    """A fold for each sample `among` them and -1 for the rest, with each class spread evenly."""
    folds = np.full(len(samples.labels), -1, np.int8)
    of_class: dict[str, list[int]] = defaultdict(lambda: [0] * FOLDS)
    in_all = [0] * FOLDS
    units = shuffled(find_units(samples, among), samples, f"{seed}/folds")
    for unit in sorted(units, key=len, reverse=True):
        own = of_class[samples.labels[unit[0]]]
        fold = min(zip(own, in_all, range(FOLDS), strict=True))[2]
        for i in unit:
            folds[i] = fold
            of_class[samples.labels[i]][fold] += 1
        in_all[fold] += len(unit)
    return folds


def shuffled(units: list[Unit], samples: Samples, seed: str) -> list[Unit]:
    def rank(unit: Unit) -> int:
        return xxhash.xxh3_64_intdigest(min(samples.digests[i] for i in unit) + seed.encode())

    return sorted(units, key=rank)
