"""Generate a synthetic set of images, in class folders."""

from pathlib import Path

from patchpool.datasets.synthetic import generate
from patchpool.progress import track
from patchpool.project.stage import Stage


def main(stage: Stage) -> None:
    count = stage.settings.classes * stage.settings.per_class
    for picture in track(generate(stage.settings), stage.address, count):
        folder = Path("data", stage.name, picture.label)
        folder.mkdir(parents=True, exist_ok=True)
        picture.image.save(folder / picture.name, compress_level=1)
