"""Gather the report's figures of learned regions, so that the report needs no codes."""

from patchpool.project.stage import Stage
from patchpool.stored.grids import Grids
from patchpool.stored.images import Images
from patchpool.stored.splits import Splits

MOST_IMAGES = 1000


def main(stage: Stage) -> None:
    store = stage.open("regions")
    if store.attrs["settings"]["cuts"] == "learned":
        from patchpool.encoding.regions import Regions  # Fixed cuts need no compiler loaded.
        from patchpool.report.words import word_figures
        from patchpool.stored.fitted import read_fitted

        train = Splits(stage.open("split")).train(0)
        images, labels = train.images[:MOST_IMAGES], train.labels[:MOST_IMAGES]
        codes = [views[0] for views in Grids(stage.open("codes"), 0).read(images)]
        pictures = Images(stage.open("images"))
        regions = read_fitted(Regions, store, slice(1))[0]
        figures = word_figures(
            regions, codes, labels, lambda some: pictures.read(images[list(some)])
        )
        for name, values in figures.items():
            stage.draft.put(name, values)
    stage.seal()
