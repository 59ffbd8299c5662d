"""Learn visual words from each split's training images."""

from patchpool.dictionary.words import Dictionary
from patchpool.project.stage import Stage
from patchpool.stored.fitted import write_fitted
from patchpool.stored.grids import Grids
from patchpool.stored.splits import Splits


def main(stage: Stage) -> None:
    splits, descriptors = Splits(stage.open("split")), Grids(stage.open("descriptors"))

    def fit(split: int) -> Dictionary:
        training = descriptors.select(splits.train(split).images)
        return Dictionary.fit(stage.settings, training)

    write_fitted(stage, fit, len(splits))
    stage.seal()
