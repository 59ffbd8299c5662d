"""Divide the labelled photos into training and test sets, and each training set into folds."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import median_low
from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from patchpool.datasets.listing import Entry
from patchpool.datasets.splits import (
    Samples,
    Unit,
    copies_across,
    find_units,
    make_folds,
    outer_folds,
    shuffled,
)
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.engine.values import Count, Seed
from patchpool.errors import PatchpoolError
from patchpool.storage.labels import Unlabelled, read_photos, read_samples
from patchpool.storage.store import Store

log = logging.getLogger(__name__)

_USUAL_FRACTION = 0.7
POOL = 600


@dataclass(kw_only=True, eq=False)
class Settings:
    folds: Annotated[int, Ge(2), Le(20)] | None = None
    train_per_class: Count | None = None
    test_per_class: Count | None = None
    train_fraction: Annotated[float, Gt(0), Lt(1)] | None = None
    repeats: Annotated[int, Ge(1), Le(100)] = 1
    copies: Literal["near", "exact"] = "near"
    nested: bool = True
    seed: Seed = 0

    @property
    def asks_for_draws(self) -> bool:
        sizes = self.train_per_class, self.test_per_class, self.train_fraction
        return any(sizes) or self.repeats > 1 or not self.folds


Sides = tuple[np.ndarray, np.ndarray]
"""Which samples train, and which test."""


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    fold: np.ndarray
    """-1 outside the training set."""


class Splitter(Step):
    Settings = Settings
    reads, writes, only_store, revision = ("images", "labels"), "split", "split", 3

    @classmethod
    def run(cls, stage: Stage) -> None:
        table = stage.open("labels", shapes_output=False)  # A renamed file changes no split.
        samples = read_samples(stage.open("images"), table, stage.settings.copies)
        splits = make_splits(samples, stage.settings)

        classes, numbers = np.unique(np.array(samples.labels, str), return_inverse=True)
        stage.draft.put("image", table.read("image"))
        stage.draft.put("label", numbers)
        for name, rows in zip(Split._fields, zip(*splits, strict=True), strict=True):
            stage.draft.put(name, np.array(rows))
        stage.draft.put("pool", _pool(table, numbers))
        stage.seal(
            classes=classes.tolist(), by_folds=_is_by_folds(any(samples.parts), stage.settings)
        )


def _is_by_folds(has_own_split: bool, settings: Settings) -> bool:
    return not (has_own_split or settings.asks_for_draws)


def make_splits(samples: Samples, settings: Settings) -> list[Split]:
    """Folds, the data's own split, or drawn ones. In the last two, later labels only train."""
    if _is_by_folds(any(samples.parts), settings):
        sides = _by_folds(samples, settings)
    else:
        later = np.array(samples.is_later or [False] * len(samples.labels), bool)
        first = Samples._make(list(compress(column, ~later)) for column in samples)
        _require_classes(set(first.labels))
        sides = [_with_later(samples, later, *both) for both in _held_out(first, settings)]
    return [Split(*both, make_folds(samples, _marked(both[0]), settings.seed)) for both in sides]


def check_photos(entries: Sequence[Entry], settings: Settings) -> None:
    """Say at once if these labelled files do not suit the settings."""
    has_own_split = any(entry.part for entry in entries)
    if not _is_by_folds(has_own_split, settings):
        _require_classes({entry.label for entry in entries})
    if has_own_split:
        _check_own_split(settings)


def _require_classes(labels: set[str]) -> None:
    if len(labels) < 2:
        found = f"only the class {labels.pop()!r}" if labels else "no labels"
        raise PatchpoolError(
            f"The photos came with {found}, and this split needs at least two classes. Give each "
            "a folder, or list the labels in a table. To label them as you go, set `split.folds` "
            "to 5, and no other size or number of splits."
        )


def _check_own_split(settings: Settings) -> None:
    """Refuse settings that a split which the photos bring would make void."""
    for key, usual in (("repeats", 1), ("train_fraction", _USUAL_FRACTION)):
        if not settings.train_per_class and getattr(settings, key) not in (None, usual):
            raise PatchpoolError(
                f"The photos bring their own split, so `split.{key}` has nothing to draw. Set it "
                f"to {usual} to use that split, or set `split.train_per_class` to draw new ones."
            )


def _by_folds(samples: Samples, settings: Settings) -> list[Sides]:
    """A split for each fold that has something to test, and a last one that trains on all."""
    folds = outer_folds(samples, settings.folds or 0, settings.seed)
    counts = ~np.array(samples.is_picked or [False] * len(folds), bool)
    tested = sorted(set(folds.tolist()) - {-1}) if len(set(samples.labels)) > 1 else []
    everything = np.ones(len(folds), bool)
    return [(folds != f, (folds == f) & counts) for f in tested] + [(everything, ~everything)]


def _held_out(samples: Samples, settings: Settings) -> list[Sides]:
    if any(samples.parts) and settings.train_per_class is None:
        _check_own_split(settings)
        return [_own(samples, settings)]
    units = find_units(samples)
    return [
        _draw(samples, shuffled(units, samples, f"{settings.seed}/{repeat}"), settings)
        for repeat in range(settings.repeats)
    ]


def _with_later(samples: Samples, later: np.ndarray, *sides: np.ndarray) -> Sides:
    """The later samples train, but for copies and group mates of test samples."""
    train, test = later.copy(), np.zeros_like(later)
    train[~later], test[~later] = sides
    for unit in find_units(samples) if later.any() else ():
        if test[unit].any():
            train[unit] &= ~later[unit]
    for label in set(samples.labels) - set(compress(samples.labels, train)):
        raise PatchpoolError(
            f"The class {label!r} has only copies or group mates of test photos, so it cannot be "
            "learned. Label another photo of it."
        )
    return train, test


def are_few(labels: np.ndarray) -> bool:
    """With more labels than this, unlabelled photos have little to teach."""
    return len(labels) < 100 or float(np.median(np.bincount(labels))) < 10


def _pool(table: Store, labels: np.ndarray) -> np.ndarray:
    """Unlabelled images to learn from, while labels are few. None is akin to a test photo."""
    if not are_few(labels):
        return np.empty(0, int)
    others = Unlabelled.read(table)
    some = others.distinct(read_photos(table))
    groups = set(table.read("group").tolist()) - {""}
    apart = np.array([group not in groups for group in others.group[some].tolist()], bool)
    if not (len(labels) or len(some)):
        raise PatchpoolError("Every photo is left out or in dispute. Label or add some.")
    return others.image[some[apart]][:POOL]  # Their order is that of a hash: a fair draw.


def _own(samples: Samples, settings: Settings) -> Sides:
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
            "Test photos with a copy in training flatter the accuracy, and there are %d. The "
            "report lists them. Remove them, or set `split.train_per_class` to draw a new split.",
            copies,
        )
    if settings.test_per_class:
        singles = shuffled([[i] for i in _marked(test)], samples, str(settings.seed))
        test = _take(samples, singles, dict.fromkeys(samples.labels, settings.test_per_class))
    return train, test


def _draw(samples: Samples, units: list[Unit], settings: Settings) -> Sides:
    sizes, usual = Counter(samples.labels), _usual_copies(samples)
    fraction = settings.train_fraction or _USUAL_FRACTION
    quotas = {
        label: (settings.train_per_class or 0) * usual[label]
        or min(max(round(size * fraction), 1), size - 1)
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
    return train, test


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
