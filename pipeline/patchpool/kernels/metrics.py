"""Figures of merit from true and predicted labels."""

from collections.abc import Sequence

import numpy as np


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts (classes, classes), with a row for each true class."""
    cells = truth.astype(np.int64) * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def precision_and_recall(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each class; NaN where it was never predicted, or never tested."""
    with np.errstate(invalid="ignore"):
        return counts.diagonal() / counts.sum(axis=0), counts.diagonal() / counts.sum(axis=1)


def summarise(
    confusions: Sequence[np.ndarray], dimension: int, are_folds: bool = False
) -> dict[str, float | None]:
    """Means and deviations over splits, and Zhang et al.'s discrimination per dimension.

    Folds are pooled, so that each image counts once. With no splits, the figures are None.
    """
    measures = {
        "accuracy": lambda counts: counts.trace() / counts.sum(),
        "mean_class_accuracy": lambda counts: np.nanmean(precision_and_recall(counts)[1]),
    }
    summary = dict[str, float | None]()
    for name, measure in measures.items():
        summary[name] = summary[f"{name}_std"] = None
        if values := list(map(measure, confusions)):
            mean = measure(sum(confusions)) if are_folds else np.mean(values)
            summary[name] = round(float(mean), 6)
            summary[f"{name}_std"] = round(float(np.std(values, ddof=min(1, len(values) - 1))), 6)
    accuracy = summary["accuracy"]
    dpd = accuracy and round(8000 * accuracy / dimension, 6)
    return {**summary, "dimension": dimension, "dpd": dpd}
