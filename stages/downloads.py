"""Download and unpack a public benchmark."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from patchpool.engine.stage import Stage
from patchpool.engine.step import Step


@dataclass(kw_only=True, eq=False)
class Settings:
    benchmark: Literal["cub", "aircraft", "dogs", "caltech101", "caltech256"]
    mirror: str | None = None


class Download(Step):
    Settings = Settings
    writes, suffix = "downloads", ""
    dvc = {"deps": ["data/downloads/.gitignore"]}  # DVC caches no run that depends on nothing.

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.datasets.download import download

        settings = stage.settings
        download(settings.benchmark, Path("data", stage.name), stage.work, settings.mirror)
