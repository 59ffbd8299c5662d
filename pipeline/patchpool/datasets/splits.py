"""Dividing samples into training and test sets, and the training set into folds.

Copies of one photo, and samples of one group, form a unit, and a unit is never divided. Units are
drawn in the order of a seeded hash of their pixels, so names do not matter, and added photos move
few others to another side.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
import xxhash

from patchpool.errors import PatchpoolError
from patchpool.settings.split import SplitSettings

log = logging.getLogger(__name__)

FOLDS = 5
Unit = list[int]


class Samples(NamedTuple):
    """One item in each list for each labelled file."""

    digests: Sequence[bytes]
    """Copies of one photo share one."""
    labels: Sequence[str]
    parts: Sequence[str]
    groups: Sequence[str]


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    fold: np.ndarray
    """-1 outside the training set."""


def make_splits(samples: Samples, settings: SplitSettings) -> list[Split]:
    """The data's own split if it has one and `train_per_class` is unset, or else drawn ones."""
    if any(samples.parts) and settings.train_per_class is None:
        check_own_split(settings)
        return [_own(samples, settings)]
    units = find_units(samples)
    return [
        _draw(samples, _shuffled(units, samples, f"{settings.seed}/{repeat}"), settings)
        for repeat in range(settings.repeats)
    ]


def check_own_split(settings: SplitSettings) -> None:
    """Refuse settings that a split which the photos bring would make void."""
    for key in ("repeats", "train_fraction"):
        if not settings.train_per_class and getattr(settings, key) != getattr(SplitSettings, key):
            raise PatchpoolError(
                f"The photos bring their own split, so `split.{key}` has nothing to draw. Set it "
                f"to {getattr(SplitSettings, key)} to use that split, or set "
                "`split.train_per_class` to draw new ones."
            )


def copies_across(digests: Sequence[Hashable], train: np.ndarray, test: np.ndarray) -> int:
    """How many test samples are copies of training samples."""
    trained = {digests[i] for i in _marked(train)}
    return sum(digests[i] in trained for i in _marked(test))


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
    units = _shuffled(find_units(samples, among), samples, f"{seed}/folds")
    for unit in sorted(units, key=len, reverse=True):
        own = of_class[samples.labels[unit[0]]]
        fold = min(zip(own, in_all, range(FOLDS), strict=True))[2]
        for i in unit:
            folds[i] = fold
            of_class[samples.labels[i]][fold] += 1
        in_all[fold] += len(unit)
    return folds


def _shuffled(units: list[Unit], samples: Samples, seed: str) -> list[Unit]:
    def rank(unit: Unit) -> int:
        return xxhash.xxh3_64_intdigest(min(samples.digests[i] for i in unit) + seed.encode())

    return sorted(units, key=rank)


def _own(samples: Samples, settings: SplitSettings) -> Split:
    parts, labels = np.array(samples.parts), np.array(samples.labels)
    train, test = parts == "train", parts == "test"
    if untrained := sorted(set(samples.labels) - set(labels[train])):
        raise PatchpoolError(
            f"The classes {untrained} have test images but no training images. Add some, correct "
            "the class's name, or set `split.train_per_class` to draw a new split."
        )
    if not test.any():
        raise PatchpoolError("The split has no test images: set `split.train_per_class`.")
    groups = np.array(samples.groups)
    if divided := sorted(set(groups[train].tolist()) & set(groups[test].tolist()) - {""}):
        raise PatchpoolError(
            f"The groups {divided} have photos in both train and test. Move each to one side, or "
            "set `split.train_per_class` to draw a new split."
        )
    if copies := copies_across(samples.digests, train, test):
        log.warning(
            "%d test images are copies of training images, which flatters the accuracy. The "
            "report lists them. Remove them, or set `split.train_per_class` to draw a new split.",
            copies,
        )
    if settings.test_per_class:
        singles = _shuffled([[i] for i in _marked(test)], samples, str(settings.seed))
        test = _take(samples, singles, dict.fromkeys(samples.labels, settings.test_per_class))
    return Split(train, test, make_folds(samples, _marked(train), settings.seed))


def _draw(samples: Samples, units: list[Unit], settings: SplitSettings) -> Split:
    sizes, usual = Counter(samples.labels), _usual_copies(samples)
    quotas = {
        label: (settings.train_per_class or 0) * usual[label]
        or min(max(round(size * settings.train_fraction), 1), size - 1)
        for label, size in sizes.items()
    }
    if small := {label: size for label, size in sizes.items() if size <= max(quotas[label], 1)}:
        raise PatchpoolError(
            f"These classes have too few images to train on {settings.train_per_class or 1} and "
            f"test on the rest: {dict(sorted(small.items()))}. Add images, remove the classes, or "
            "lower `split.train_per_class`."
        )
    train = _take(samples, units, quotas)
    rest = [unit for unit in units if not train[unit[0]]]
    most = {label: (settings.test_per_class or n) * usual[label] for label, n in sizes.items()}
    test = _take(samples, rest, most)
    if untested := sorted(sizes.keys() - {samples.labels[i] for i in _marked(test)}):
        raise PatchpoolError(
            f"The classes {untested} cannot be split: copies and photos of one group stay "
            "together, and none are left to test. Add photos of other groups."
        )
    return Split(train, test, make_folds(samples, _marked(train), settings.seed))


def _usual_copies(samples: Samples) -> dict[str, int]:
    """How many samples most photos of each class have, so that ten photos means ten."""
    copies = defaultdict(list)
    for (label, _), count in Counter(zip(samples.labels, samples.digests, strict=True)).items():
        copies[label].append(count)
    return {label: median_low(counts) for label, counts in copies.items()}


def _take(samples: Samples, units: list[Unit], quotas: dict[str, int]) -> np.ndarray:
    """Mark units in turn while they fit. A class that none fits gets its smallest unit."""
    taken, counts = np.zeros(len(samples.labels), bool), Counter[str]()

    def take(unit: Unit) -> None:
        taken[unit] = True
        counts.update(samples.labels[i] for i in unit)

    for unit in units:
        needs = Counter(samples.labels[i] for i in unit)
        if all(counts[label] + n <= quotas[label] for label, n in needs.items()):
            take(unit)
    for unit in sorted(units, key=len):
        if any(not counts[samples.labels[i]] for i in unit):
            take(unit)
    return taken


def _marked(marks: np.ndarray) -> list[int]:
    return np.flatnonzero(marks).tolist()
