"""Train a classifier on each split, and measure it on that split's test images."""

import numpy as np

from patchpool.classifier import Classifier
from patchpool.project.results import write_results
from patchpool.project.stage import Stage
from patchpool.stored.fitted import write_fitted, write_split
from patchpool.stored.splits import Splits
from patchpool.stored.vectors import Vectors


def main(stage: Stage) -> None:
    splits, vectors = Splits(stage.open("split")), Vectors(stage.open("vectors"))
    files = stage.open("labels", shapes_output=False)

    findings = stage.second_output(f"findings/{stage.name}")

    def fit(split: int) -> Classifier:
        train, test = splits.train(split), splits.test(split)
        classifier, held_out = Classifier.fit(
            stage.settings, vectors.read(split, train.images), train.labels, train.folds
        )
        # A training sample's probabilities come from the fold that left it out.
        chances = np.zeros((len(splits.labels), len(splits.classes)), np.float32)
        chances[train.samples] = held_out
        for rows, batch in vectors.batches(split, test.images):
            chances[test.samples[rows]] = classifier.probabilities(batch)
        predictions = {
            "predicted": chances.argmax(axis=1),
            "confidence": chances.max(axis=1),
            "label_probability": chances[np.arange(len(chances)), splits.labels],
            "C": classifier.C,
        }
        write_split(findings.draft, predictions, split, len(splits))
        return classifier

    write_fitted(stage, fit, len(splits))
    findings.lineage = stage.seal().lineage
    write_results(stage.results, findings.seal(dimension=vectors.dimension), splits, files)
