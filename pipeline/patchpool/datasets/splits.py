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
    is_later: Sequence[bool] = ()
    """Whether its label, or its whole class, came after the photo did."""
    is_picked: Sequence[bool] = ()
    """Whether it was labelled because of what a model made of it."""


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


def outer_folds(samples: Samples, count: int, seed: int) -> np.ndarray:
    """The fold that holds out each sample, or -1 if it always trains.

    A unit's fold follows from its pixels alone, so that new labels move no others. Only a class
    that would be held out whole is mended. Units of picked samples are never held out.
    """
    folds, key = np.full(len(samples.labels), -1), f"{seed}/test"
    of_class = defaultdict(list)
    for unit in shuffled(find_units(samples), samples, key):
        if not (samples.is_picked and all(samples.is_picked[i] for i in unit)):
            folds[unit] = _rank(unit, samples, key) % count
        for label in {samples.labels[i] for i in unit}:
            of_class[label].append(unit)
    for may_move in (True, False):  # Moving a unit of several classes can undo another's mending.
        for _, units in sorted(of_class.items()):
            if len(held := {folds[unit[0]] for unit in units}) == 1 and (fold := held.pop()) >= 0:
                folds[units[-1]] = (fold + 1) % count if may_move and len(units) > 1 else -1
    return folds


def shuffled(units: list[Unit], samples: Samples, seed: str) -> list[Unit]:
    return sorted(units, key=lambda unit: _rank(unit, samples, seed))


def _rank(unit: Unit, samples: Samples, seed: str) -> int:
    return xxhash.xxh3_64_intdigest(min(samples.digests[i] for i in unit) + seed.encode())
