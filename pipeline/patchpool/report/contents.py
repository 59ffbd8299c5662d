"""What the report says, worked out from the stores."""

from collections import defaultdict
from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from patchpool.engine.step import FIXED
from patchpool.kernels.metrics import precision_and_recall, summarise
from patchpool.report.files import confusions
from patchpool.report.uncertainty import accuracy_interval, difference_interval
from patchpool.storage.labels import read_photos
from patchpool.storage.splits import Splits
from patchpool.storage.store import Lineage, Store

Section = dict[str, Any]
_SHOWN = 12
_MOST_SUSPECTS = 48
_SUSPICIOUS = 20  # Another class must be this many times likelier than the label.


class Contents:
    """Samples are given by number; the page adds their pictures."""

    def __init__(self, splits: Splits, files: Store, classifiers: Mapping[str, Store]) -> None:
        self._splits, self._files, self._stores = splits, files, classifiers
        self._predicted = {name: store.read("predicted") for name, store in classifiers.items()}
        groups, self._photos = files.read("group").tolist(), read_photos(files).tolist()
        keys = [
            f"group {g}" if g else str(photo) for g, photo in zip(groups, self._photos, strict=True)
        ]
        self._units = np.unique(keys, return_inverse=True)[1]

    def classifier(self, name: str) -> Section:
        splits, store, predicted = self._splits, self._stores[name], self._predicted[name]
        each, tested = confusions(store, splits), splits.in_test
        counts, right = np.sum(each, axis=0), predicted == splits.labels
        errors = counts - np.diag(counts.diagonal())
        both_ways = np.triu(errors + errors.T)
        worst = np.argsort(-both_ways, axis=None, kind="stable")[:8]
        pairs = [
            (a, b) for a, b in zip(*np.divmod(worst, len(counts)), strict=True) if both_ways[a, b]
        ]
        boldness = np.where(tested & ~right, store.read("confidence"), 0)
        boldest = np.argsort(-boldness.max(axis=0), kind="stable")[:_SHOWN]
        return {
            "name": name,
            **summarise(each, store.attrs["dimension"]),
            "interval": accuracy_interval(right, tested, self._units),
            "differences": [
                difference_interval(right, other == splits.labels, tested, self._units)
                for other in self._predicted.values()
            ],
            "C": sorted(set(store.read("C").tolist())),
            "steps": _steps(store.lineage, f"classifiers/{name}"),
            "classes": np.column_stack(
                [*precision_and_recall(counts), counts.sum(axis=1)]
            ).tolist(),
            "cells": np.column_stack([np.argwhere(counts), counts[counts > 0]]).tolist(),
            "pairs": [(a, b, errors[a, b], errors[b, a]) for a, b in pairs],
            "mistakes": [
                (i, predicted[boldness[:, i].argmax(), i], boldness[:, i].max())
                for i in boldest
                if boldness[:, i].any()
            ],
        }

    def data(self) -> Section:
        splits, classes = self._splits, len(self._splits.classes)
        copies = defaultdict(list)
        for sample, photo in enumerate(self._photos):
            copies[photo].append(sample)
        duplicates = [
            {
                "samples": samples,
                "is_conflict": len(set(splits.labels[samples])) > 1,
                "is_leak": (
                    splits.in_train[:, samples].any(1) & splits.in_test[:, samples].any(1)
                ).any(),
            }
            for samples in copies.values()
            if len(samples) > 1
        ]
        sides = (splits.labels, splits.train(0).labels, splits.test(0).labels)
        return {
            "counts": np.column_stack(
                [np.bincount(side, minlength=classes) for side in sides]
            ).tolist(),
            "splits": len(splits),
            "skipped": self._files.attrs["skipped"],
            "duplicates": sorted(
                duplicates, key=lambda d: (not d["is_conflict"], not d["is_leak"])
            ),
        }

    def suspects(self) -> Section:
        """Training images whose label cross-validation contradicts, the most doubtful first."""
        splits = self._splits

        def merit(name: str) -> float:
            return (self._predicted[name] == splits.labels)[splits.in_train].mean()

        judge = max(self._stores, key=merit)
        confidence, own = map(self._stores[judge].read, ("confidence", "label_probability"))
        doubts = np.log(
            confidence / np.maximum(own, 1e-30), where=splits.in_train, out=np.zeros(own.shape)
        )
        doubt = doubts.sum(axis=0) / np.maximum(splits.in_train.sum(axis=0), 1)
        flagged = [i for i in np.argsort(-doubt, kind="stable") if doubt[i] > np.log(_SUSPICIOUS)]
        worst = doubts.argmax(axis=0)
        shown = [(i, self._predicted[judge][worst[i], i], confidence[worst[i], i]) for i in flagged]
        return {"judge": judge, "count": len(flagged), "shown": shown[:_MOST_SUSPECTS]}


def _steps(lineage: Lineage, last: str) -> list[Section]:
    """How `last` was made from the images, first step first."""
    inputs = {name: attrs["inputs"].values() for name, attrs in lineage.items()}
    order = [name for name in TopologicalSorter(inputs).static_order() if name in lineage]
    return [lineage[n] for n in order[: order.index(last) + 1] if n not in FIXED.values()]
