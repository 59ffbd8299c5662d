"""Download and unpack a public benchmark."""

from pathlib import Path

from patchpool.datasets.download import download
from patchpool.project.stage import Stage


def main(stage: Stage) -> None:
    download(stage.settings.benchmark, Path("data", stage.name), stage.work, stage.settings.mirror)
