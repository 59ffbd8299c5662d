"""An entry of `downloads`: a public benchmark to fetch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(kw_only=True, eq=False)
class DownloadSettings:
    benchmark: Literal["cub", "aircraft", "dogs", "caltech101", "caltech256"]
    mirror: str | None = None
