"""Encode every image as a Fisher vector, VLAD, or VLAD-FV."""

from collections.abc import Iterator

import numpy as np

from patchpool.dictionary.words import Dictionary
from patchpool.encoding.aggregate import Aggregator
from patchpool.project.stage import Stage
from patchpool.stored.fitted import read_fitted
from patchpool.stored.grids import Grids
from patchpool.stored.vectors import write_vectors


def main(stage: Stage) -> None:
    descriptors, aggregate = Grids(stage.open("descriptors")), Aggregator(stage.settings)
    dictionaries = read_fitted(Dictionary, stage.open("dictionary"))

    def encode(split: int, piece: slice) -> Iterator[list[np.ndarray]]:
        for views in descriptors[piece]:
            yield [aggregate(view, dictionaries[split]) for view in views]

    write_vectors(stage, encode, len(dictionaries), len(descriptors))
    stage.seal(blocks=aggregate.blocks(len(dictionaries[0].centres)))
