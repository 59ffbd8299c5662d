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


def summarise(confusions: Sequence[np.ndarray], dimension: int) -> dict[str, float]:
    """Means and deviations over splits, and Zhang et al.'s discrimination per dimension."""
    figures = {
        "accuracy": [counts.trace() / counts.sum() for counts in confusions],
        "mean_class_accuracy": [np.nanmean(precision_and_recall(c)[1]) for c in confusions],
    }
    summary = {}
    for name, values in figures.items():
        summary[name] = round(float(np.mean(values)), 6)
        summary[f"{name}_std"] = round(float(np.std(values, ddof=min(1, len(values) - 1))), 6)
    dpd = round(8000 * summary["accuracy"] / dimension, 6)
    return {**summary, "dimension": dimension, "dpd": dpd}
