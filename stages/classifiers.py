"""Train a classifier on each split, and measure it on that split's test images."""

import numpy as np

from patchpool.classifier import Classifier
from patchpool.project.results import write_results
from patchpool.project.stage import Notes, Stage, store_path
from patchpool.store import Store
from patchpool.stored.fitted import arrays_of, write_fitted
from patchpool.stored.splits import Splits
from patchpool.stored.vectors import Vectors


def main(stage: Stage) -> None:
    splits, vectors = Splits(stage.open("split")), Vectors(stage.open("vectors"))
    files = stage.open("labels", shapes_output=False)

    def fit(split: int) -> Notes:
        train, test = splits.train(split), splits.test(split)
        classifier, held_out = Classifier.fit(
            stage.settings, vectors.read(split, train.images), train.labels, train.folds
        )
        # A training sample's probabilities come from the fold that left it out.
        chances = np.zeros((len(splits.labels), len(splits.classes)), np.float32)
        chances[train.samples] = held_out
        for rows, batch in vectors.batches(split, test.images):
            chances[test.samples[rows]] = classifier.probabilities(batch)
        return {
            **arrays_of(classifier),
            "predicted": chances.argmax(axis=1),
            "confidence": chances.max(axis=1),
            "label_probability": chances[np.arange(len(chances)), splits.labels],
        }

    write_fitted(stage, fit, len(splits))
    stage.seal(dimension=vectors.dimension, classes=splits.classes)
    write_results(stage.results, Store(store_path(stage.name)), splits, files)
