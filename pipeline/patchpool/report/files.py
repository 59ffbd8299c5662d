"""A classifier's metrics, plots and predictions, as small text files."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from patchpool.datasets.splits import copies_across
from patchpool.kernels.metrics import confusion, precision_and_recall, summarise
from patchpool.report.spreadsheet import write_rows
from patchpool.storage.labels import read_photos
from patchpool.storage.splits import Splits
from patchpool.storage.store import Store


def confusions(classifier: Store, splits: Splits) -> list[np.ndarray]:
    """The confusion matrix of each split's test images."""
    tests = map(splits.test, range(len(splits)))
    return [
        confusion(test.labels, predicted[test.samples], len(splits.classes))
        for test, predicted in zip(tests, classifier.read("predicted"), strict=True)
    ]


def write_results(folder: Path, classifier: Store, splits: Splits, files: Store) -> None:
    def write(name: str, headings: str, rows: Iterable[Iterable[object]]) -> None:
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            write_rows(file, [headings.split(","), *rows])

    classes, each, repeats = splits.classes, confusions(classifier, splits), range(len(splits))
    photos, both = read_photos(files).tolist(), zip(splits.in_train, splits.in_test, strict=True)
    metrics = summarise(each, classifier.attrs["dimension"]) | {
        "n_train": round(np.mean([len(splits.train(split).samples) for split in repeats])),
        "n_test": round(np.mean([len(splits.test(split).samples) for split in repeats])),
        "n_test_copies": round(np.mean([copies_across(photos, *sides) for sides in both])),
        "n_skipped": len(files.attrs["skipped"]),
    }
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")

    counts = np.sum(each, axis=0)
    precision, recall = np.nan_to_num(precision_and_recall(counts)).round(4)
    write("classes.csv", "class,precision,recall", zip(classes, precision, recall, strict=True))

    paths, predicted, confidence = map(
        np.ndarray.tolist, (files.read("path"), *map(classifier.read, ("predicted", "confidence")))
    )
    rows = (
        (
            split,
            paths[i],
            classes[label],
            classes[predicted[split][i]],
            round(confidence[split][i], 4),
        )
        for split in repeats
        for i, label in zip(splits.test(split).samples, splits.test(split).labels, strict=True)
    )
    write("predictions.csv", "split,path,label,predicted,score", sorted(rows))
