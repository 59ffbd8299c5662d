"""Join two encodings, weighted as each split's training images suggest."""

from collections.abc import Iterator

import numpy as np

from patchpool.fusion import Fusion, judges
from patchpool.project.stage import Stage
from patchpool.stored.fitted import read_back, write_fitted
from patchpool.stored.splits import Splits
from patchpool.stored.vectors import Vectors, write_vectors


def main(stage: Stage) -> None:
    splits = Splits(stage.open("split"))
    first, second = Vectors(stage.open("vectors")), Vectors(stage.open("other"))

    def fit(split: int) -> Fusion:
        train = splits.train(split)
        some = judges(train.labels)
        one, two = (part.read(split, train.images[some]) for part in (first, second))
        return Fusion.fit(stage.settings, one, two, train.labels[some], train.folds[some])

    write_fitted(stage, fit, len(splits))
    fusions = read_back(Fusion, stage)
    print(f"{stage.address}: `other` gets the shares {[float(f.share) for f in fusions]}")

    def encode(split: int, piece: slice) -> Iterator[np.ndarray]:
        return map(fusions[split], first.each(split, piece), second.each(split, piece))

    write_vectors(stage, encode, len(splits), first.images)
    stage.seal()
