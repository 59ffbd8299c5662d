"""Look through the photos' folder on every run, and note in one small file whether it changed."""

from patchpool.photos.stamp import take_stock
from patchpool.project.stage import Stage


def main(stage: Stage) -> None:
    take_stock(stage.settings, fetch=False)
