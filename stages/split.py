"""Divide the samples into training and test sets, and the training set into folds."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import median_low
from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from patchpool.datasets.splits import Samples, Unit, copies_across, find_units, make_folds, shuffled
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.engine.values import Count, Seed
from patchpool.errors import PatchpoolError
from patchpool.storage.labels import read_samples

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class Settings:
    train_per_class: Count | None = None
    test_per_class: Count | None = None
    train_fraction: Annotated[float, Gt(0), Lt(1)] = 0.7
    repeats: Annotated[int, Ge(1), Le(100)] = 1
    copies: Literal["near", "exact"] = "near"
    nested: bool = True
    seed: Seed = 0


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    fold: np.ndarray
    """-1 outside the training set."""


class Splitter(Step):
    Settings = Settings
    reads, writes, only_store, revision = ("images", "labels"), "split", "split", 2

    @classmethod
    def run(cls, stage: Stage) -> None:
        table = stage.open("labels", shapes_output=False)  # A renamed file changes no split.
        samples = read_samples(stage.open("images"), table, stage.settings.copies)
        splits = make_splits(samples, stage.settings)

        classes, numbers = np.unique(samples.labels, return_inverse=True)
        stage.draft.put("image", table.read("image"))
        stage.draft.put("label", numbers)
        for name, rows in zip(Split._fields, zip(*splits, strict=True), strict=True):
            stage.draft.put(name, np.array(rows))
        stage.seal(classes=classes.tolist())


def make_splits(samples: Samples, settings: Settings) -> list[Split]:
    """The data's own split if it has one and `train_per_class` is unset, or else drawn ones."""
    if any(samples.parts) and settings.train_per_class is None:
        check_own_split(settings)
        return [_own(samples, settings)]
    units = find_units(samples)
    return [
        _draw(samples, shuffled(units, samples, f"{settings.seed}/{repeat}"), settings)
        for repeat in range(settings.repeats)
    ]


def check_own_split(settings: Settings) -> None:
    """Refuse settings that a split which the photos bring would make void."""
    for key in ("repeats", "train_fraction"):
        if not settings.train_per_class and getattr(settings, key) != getattr(Settings, key):
            raise PatchpoolError(
                f"The photos bring their own split, so `split.{key}` has nothing to draw. Set it "
                f"to {getattr(Settings, key)} to use that split, or set "
                "`split.train_per_class` to draw new ones."
            )


def _own(samples: Samples, settings: Settings) -> Split:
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
    return Split(train, test, make_folds(samples, _marked(train), settings.seed))


def _draw(samples: Samples, units: list[Unit], settings: Settings) -> Split:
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
