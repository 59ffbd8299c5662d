"""Divide the samples into training and test sets."""

import numpy as np

from patchpool.datasets.splits import Split, make_splits
from patchpool.project.stage import Stage
from patchpool.stored.labels import read_samples


def main(stage: Stage) -> None:
    images = stage.open("images")
    table = stage.open("labels", shapes_output=False)  # A renamed file changes no split.
    samples = read_samples(images, table, stage.settings.copies)
    splits = make_splits(samples, stage.settings)

    classes, numbers = np.unique(samples.labels, return_inverse=True)
    stage.draft.put("image", table.read("image"))
    stage.draft.put("label", numbers)
    for name, rows in zip(Split._fields, zip(*splits, strict=True), strict=True):
        stage.draft.put(name, np.array(rows))
    stage.seal(classes=classes.tolist())
