"""The section `dataset`: where the images are and how to read them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le


@dataclass(kw_only=True, eq=False)
class DatasetSettings:
    path: str
    labels: str | None = None
    layout: Literal[
        "folders", "cub", "aircraft", "cars", "dogs", "caltech101", "caltech256", "scene15", "corel"
    ] = "folders"
    max_side: Annotated[int, Ge(32), Le(4096)] = 640
    skip_broken: bool = False

    def __post_init__(self) -> None:
        if self.path.lower().endswith((".csv", ".tsv")):
            raise ValueError(
                "`path` is the folder that holds the images, so that DVC sees them change. "
                "Put the label file inside it and name it in `labels`"
            )
        if self.labels and self.layout != "folders":
            raise ValueError(f"the layout {self.layout} brings its own labels: remove `labels`")
