"""How one classifier fared, worked out from its findings. Tables, pages and commands share this."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from patchpool.datasets.splits import copies_across
from patchpool.kernels.certainty import STATUSES
from patchpool.kernels.metrics import confusion, summarise
from patchpool.kernels.picking import WHYS
from patchpool.report.uncertainty import Interval, accuracy_interval, difference_interval
from patchpool.storage.labels import DISPUTED, Unlabelled, read_photos
from patchpool.storage.splits import Splits
from patchpool.storage.store import Store

_SUSPICIOUS = 20  # Another class must be this many times likelier than the label.
_FEWEST_TO_DOUBT = 3  # Photos of a class.


class Proposal(NamedTuple):
    """The model's answer for a file without a label. Blank until there are two classes."""

    path: str
    label: str
    score: float
    status: str
    group: int
    """Unknown photos that are alike share one, counted from 0. Otherwise -1."""


class Doubt(NamedTuple):
    sample: int
    proposal: str
    """The likeliest class, if that is another than the label."""
    score: float
    """The probability of that class."""
    is_suspect: bool


class Outcome:
    def __init__(self, findings: Store, splits: Splits, table: Store) -> None:
        self.findings, self.splits, self.table = findings, splits, table
        self.predicted, self.confidence = map(findings.read, ("predicted", "confidence"))
        self.is_measured = bool(splits.in_test.any())

    @cached_property
    def paths(self) -> list[str]:
        return self.table.read("path").tolist()

    @cached_property
    def confusions(self) -> list[np.ndarray]:
        """The confusion matrix of each split that tests."""
        labels, classes = self.splits.labels, len(self.splits.classes)
        both = zip(self.splits.in_test, self.predicted, strict=True)
        return [confusion(labels[test], own[test], classes) for test, own in both if test.any()]

    @cached_property
    def interval(self) -> Interval:
        return accuracy_interval(*self._trials, self._units)

    def lead_over(self, other: "Outcome") -> Interval:
        return difference_interval(self._trials[0], *other._trials, self._units)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        splits, photos = self.splits, read_photos(self.table).tolist()
        sides = list(zip(splits.in_train, splits.in_test, strict=True))
        copies = [copies_across(photos, *both) for both in sides]
        statuses, trained = [proposal.status for proposal in self.proposals], splits.in_train.sum(1)
        return {
            **summarise(self.confusions, self.findings.attrs["dimension"], splits.by_folds),
            "accuracy_low": round(self.interval.low, 6) if self.is_measured else None,
            "accuracy_high": round(self.interval.high, 6) if self.is_measured else None,
            "gain_from_doubling": round(float(self.findings.read("gain", splits.final)), 4),
            "n_classes": len(splits.classes),
            "n_train": int(trained[splits.final]) if splits.by_folds else round(trained.mean()),
            "n_test": round(self._trials[1].sum(axis=1).mean()),
            "n_test_copies": round(np.mean(copies)),
            "n_skipped": len(self.table.attrs["skipped"]),
            **{f"n_{status}": statuses.count(status) for status in STATUSES},
            "n_suspects": sum(doubt.is_suspect for doubt in self.doubts),
            "n_disputed": int((self.unlabelled.state == DISPUTED).sum()),
        }

    @cached_property
    def unlabelled(self) -> Unlabelled:
        """The files of `proposals`."""
        return Unlabelled.read(self.table).sortable()

    @cached_property
    def proposals(self) -> list[Proposal]:
        names = ("predicted", "score", "status", "group")
        columns = (self.findings.read(f"unlabelled/{name}").tolist() for name in names)
        classes = self.splits.classes if len(self.splits.classes) > 1 else [""]
        return [
            Proposal(
                path, classes[best], round(score, 4) * bool(classes[0]), STATUSES[status], group
            )
            for path, best, score, status, group in zip(
                self.unlabelled.path.tolist(), *columns, strict=True
            )
        ]

    @cached_property
    def picks(self) -> list[tuple[int, str]]:
        """What to label next, as positions in `proposals`, each with the reason."""
        return [(at, WHYS[why]) for at, why in self.findings.read("next").tolist()]

    @cached_property
    def doubts(self) -> list[Doubt]:
        """Every labelled photo, from the one whose label is least likely.

        Each split has a say, with a model that has not learned from the photo. Confirmed labels
        come last, with those of classes that are too small to judge.
        """
        splits, labels = self.splits, self.splits.labels
        own, is_judged = self.findings.read("label_probability").clip(1e-30), self.confidence > 0

        def mean_log(values: np.ndarray) -> np.ndarray:
            logs = np.log(values, where=is_judged, out=np.zeros(own.shape))
            return logs.sum(axis=0) / np.maximum(is_judged.sum(axis=0), 1)

        is_open = (np.bincount(labels)[labels] >= _FEWEST_TO_DOUBT) & ~self.table.read(
            "is_confirmed"
        )
        is_suspect = is_open & (mean_log(self.confidence / own) > np.log(_SUSPICIOUS))
        worst = np.where(is_judged, own, 2).argmin(axis=0), np.arange(len(labels))
        rivals, scores = self.predicted[worst], self.confidence[worst]
        return [
            Doubt(at, splits.classes[rivals[at]], round(float(scores[at]), 4), bool(is_suspect[at]))
            if rivals[at] != labels[at] and scores[at]
            else Doubt(at, "", 0.0, False)
            for at in np.lexsort([mean_log(own), ~is_suspect, ~is_open]).tolist()
        ]

    @cached_property
    def _trials(self) -> tuple[np.ndarray, np.ndarray]:
        """Which samples were right, and which tested, in each trial. All folds make one trial."""
        tested = self.splits.in_test
        right = tested & (self.predicted == self.splits.labels)
        if self.splits.by_folds:
            return np.atleast_2d(right.any(axis=0)), np.atleast_2d(tested.any(axis=0))
        return right, tested

    @cached_property
    def _units(self) -> np.ndarray:
        both = zip(self.table.read("group").tolist(), read_photos(self.table).tolist(), strict=True)
        keys = [f"group {group}" if group else str(photo) for group, photo in both]
        return np.unique(keys, return_inverse=True)[1]
