"""Summarise every image's descriptors by one vector, with nothing learned."""

from collections.abc import Iterator

import numpy as np

from patchpool.encoding.summary import Summariser
from patchpool.project.stage import Stage
from patchpool.stored.grids import Grids
from patchpool.stored.vectors import write_vectors


def main(stage: Stage) -> None:
    descriptors, summarise = Grids(stage.open("descriptors")), Summariser(stage.settings)
    read = descriptors.tokens if stage.settings.pooling == "token" else descriptors.read

    def encode(split: int, piece: slice) -> Iterator[list[np.ndarray]]:
        return (list(map(summarise, views)) for views in read(range(len(descriptors))[piece]))

    write_vectors(stage, encode, 1, len(descriptors))
    stage.seal()
