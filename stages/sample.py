"""Generate a synthetic set of images, in class folders."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Ge, Le

from patchpool.datasets.synthetic import generate
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.engine.values import Seed
from patchpool.runtime.progress import track


@dataclass(kw_only=True, eq=False)
class Settings:
    classes: Annotated[int, Ge(2), Le(8)] = 6
    per_class: Annotated[int, Ge(2)] = 60
    size: Annotated[int, Ge(64), Le(1024)] = 128
    seed: Seed = 0


class Sample(Step):
    Settings = Settings
    writes, suffix = "sample", ""
    dvc = {"deps": ["data/sample/.gitignore"]}  # DVC caches no run that depends on nothing.

    @classmethod
    def run(cls, stage: Stage) -> None:
        count = stage.settings.classes * stage.settings.per_class
        for picture in track(generate(**asdict(stage.settings)), stage.address, count):
            folder = Path("data", stage.name, picture.label)
            folder.mkdir(parents=True, exist_ok=True)
            picture.image.save(folder / picture.name, compress_level=1)
