"""Pool every image's codes in the regions of each word."""

from collections.abc import Iterator

import numpy as np

from patchpool.encoding.pooling import Pooler
from patchpool.encoding.regions import Regions
from patchpool.project.stage import Stage
from patchpool.stored.fitted import read_fitted
from patchpool.stored.grids import Grids
from patchpool.stored.vectors import write_vectors


def main(stage: Stage) -> None:
    regions, store = read_fitted(Regions, stage.open("regions")), stage.open("codes")
    codes, pool = [Grids(store, split) for split in range(len(regions))], Pooler(stage.settings)

    def encode(split: int, piece: slice) -> Iterator[list[np.ndarray]]:
        return ([pool(view, regions[split]) for view in views] for views in codes[split][piece])

    write_vectors(stage, encode, len(regions), len(codes[0]))
    stage.seal()
