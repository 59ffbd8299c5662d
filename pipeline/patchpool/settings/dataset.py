"""The section `dataset`: where the images are and how to read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Le

from patchpool.settings.values import Count


@dataclass(kw_only=True, eq=False)
class PixelSettings:
    max_side: Annotated[int, Ge(32), Le(4096)] = 640
    levels: Sequence[float] | None = None
    bands: Sequence[Count] | None = None

    def __post_init__(self) -> None:
        if self.levels is not None and not (
            len(self.levels) == 2 and self.levels[0] < self.levels[1]
        ):
            raise ValueError("`levels` is the value of black, then of white, as in [0, 4095]")
        if self.bands is not None and len(self.bands) not in (1, 3):
            raise ValueError("`bands` is one band, or those for red, green and blue: [4, 3, 2]")


@dataclass(kw_only=True, eq=False)
class DatasetSettings(PixelSettings):
    path: str
    labels: str | None = None
    columns: Mapping[Literal["path", "label", "split", "group"], str] = field(default_factory=dict)
    layout: Literal[
        "folders", "cub", "aircraft", "cars", "dogs", "caltech101", "caltech256", "scene15", "corel"
    ] = "folders"
    skip_broken: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path.lower().endswith((".csv", ".tsv", ".xlsx")):
            raise ValueError("`path` is the folder of the images. Name the table in `labels`")
        if self.path.lower().endswith(".zip"):
            raise ValueError(
                "`path` is a folder. Unpack the archive, or give it to `init --images`"
            )
        if self.labels and self.layout != "folders":
            raise ValueError(f"the layout {self.layout} brings its own labels: remove `labels`")
