"""Learn each word's pooling regions from each split's training images, or lay out fixed ones."""

from patchpool.encoding.regions import Regions
from patchpool.project.stage import Stage
from patchpool.stored.fitted import write_fitted
from patchpool.stored.grids import Grids
from patchpool.stored.splits import Splits


def main(stage: Stage) -> None:
    splits, codes = Splits(stage.open("split")), stage.open("codes")

    def fit(split: int) -> Regions:
        train = splits.train(split)
        training = Grids(codes, split).select(train.images)
        return Regions.fit(stage.settings, training, train.labels, codes.attrs["words"])

    write_fitted(stage, fit, len(splits))
    stage.seal()
