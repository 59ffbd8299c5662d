"""Divide the samples into training and test sets."""

import numpy as np

from patchpool.datasets.splits import Samples, Split, make_splits
from patchpool.project.stage import Stage


def main(stage: Stage) -> None:
    digests = stage.open("images").read("digests")
    table = stage.open("labels", shapes_output=False)  # A renamed file changes no split.
    images = table.read("image")
    labels, parts, groups = (table.read(name).tolist() for name in ("label", "part", "group"))
    samples = Samples([bytes(row) for row in digests[images]], labels, parts, groups)
    splits = make_splits(samples, stage.settings)

    classes, numbers = np.unique(labels, return_inverse=True)
    stage.draft.put("image", images)
    stage.draft.put("label", numbers)
    for name, rows in zip(Split._fields, zip(*splits, strict=True), strict=True):
        stage.draft.put(name, np.array(rows))
    stage.seal(classes=classes.tolist())
