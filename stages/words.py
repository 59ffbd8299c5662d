"""Gather the report's figures of learned regions, so that the report needs no codes."""

from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.kernels.windows import Window
from patchpool.report.telling_words import word_figures
from patchpool.storage.grids import Grids
from patchpool.storage.images import Images
from patchpool.storage.splits import Splits

_MOST_IMAGES = 1000


class Words(Step):
    follows, reads = "regions", ("images", "split", "codes", "regions")
    writes, offers = "findings/words", ("findings",)

    @classmethod
    def run(cls, stage: Stage) -> None:
        regions = stage.open("regions")
        splits, settings = Splits(stage.open("split")), regions.attrs["settings"]
        if settings["cuts"] == "learned" and len(splits.classes) > 1:
            train, pictures = splits.train(final := splits.final), Images(stage.open("images"))
            images, labels = train.images[:_MOST_IMAGES], train.labels[:_MOST_IMAGES]
            codes = [views[0] for views in Grids(stage.open("codes"), final).read(images)]
            window, cuts = Window.parse(settings["windows"][0]), regions.read("cuts", (final, 0))
            figures = word_figures(
                cuts, window, codes, labels, lambda some: pictures.read(images[list(some)])
            )
            for name, values in figures.items():
                stage.draft.put(name, values)
        stage.seal()
