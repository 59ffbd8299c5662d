"""Shorten every vector, as learned from each split's training images."""

from collections.abc import Iterator

import numpy as np

from patchpool.project.stage import Stage
from patchpool.reduction.reducer import Reducer
from patchpool.stored.fitted import read_back, write_fitted
from patchpool.stored.splits import Splits
from patchpool.stored.vectors import Vectors, write_vectors


def main(stage: Stage) -> None:
    splits, store = Splits(stage.open("split")), stage.open("vectors")
    vectors, blocks = Vectors(store), store.attrs.get("blocks", [])

    def fit(split: int) -> Reducer:
        train = splits.train(split)
        batches = (
            (batch, train.labels[rows]) for rows, batch in vectors.batches(split, train.images)
        )
        return Reducer.fit(stage.settings, batches, len(splits.classes), vectors.dimension, blocks)

    write_fitted(stage, fit, len(splits))
    reducers = read_back(Reducer, stage)

    def encode(split: int, piece: slice) -> Iterator[list[np.ndarray]]:
        return (list(map(reducers[split], views)) for views in vectors.each(split, piece))

    write_vectors(stage, encode, len(splits), vectors.images)
    stage.seal()
