"""The sections of `params.yaml`: each one's keys, what it reads, and where it writes.

No stage imports this. It says what `dvc.yaml` says, and a test holds the two together.
"""

from collections.abc import Mapping
from typing import NamedTuple

from patchpool.settings.activations import ActivationSettings
from patchpool.settings.aggregates import AggregateSettings
from patchpool.settings.classifiers import ClassifierSettings
from patchpool.settings.codes import CodeSettings
from patchpool.settings.dataset import DatasetSettings
from patchpool.settings.dictionaries import DictionarySettings
from patchpool.settings.downloads import DownloadSettings
from patchpool.settings.finetune import FinetuneSettings
from patchpool.settings.pooled import PoolingSettings
from patchpool.settings.reductions import ReductionSettings
from patchpool.settings.regions import RegionSettings
from patchpool.settings.sample import SampleSettings
from patchpool.settings.sift import SiftSettings
from patchpool.settings.split import SplitSettings

FIXED = {"images": "dataset/images", "labels": "dataset/labels", "split": "split/split"}
"""The stores that every project has exactly one of."""

NAMED = {
    "weights": "weights",
    "descriptors": "descriptors",
    "dictionary": "dictionaries",
    "codes": "codes",
    "regions": "regions",
    "vectors": "vectors",
}
"""The keys by which an entry names what it reads, and the folder under `data/` of each."""


class Section(NamedTuple):
    settings: type
    folder: str
    reads: tuple[str, ...] = ()
    single: str | None = None
    """For a section that is one entry and not a mapping of them: its store."""

    def inputs(self, entry: Mapping[str, str]) -> dict[str, str]:
        return {role: FIXED.get(role) or f"{NAMED[role]}/{entry[role]}" for role in self.reads}


SECTIONS = {
    "sample": Section(SampleSettings, "sample"),
    "downloads": Section(DownloadSettings, "downloads"),
    "dataset": Section(DatasetSettings, "dataset", single="images"),
    "split": Section(SplitSettings, "split", ("images", "labels"), single="split"),
    "sift": Section(SiftSettings, "descriptors", ("images",)),
    "finetune": Section(FinetuneSettings, "weights", ("images", "split", "weights")),
    "activations": Section(ActivationSettings, "descriptors", ("images", "weights")),
    "dictionaries": Section(DictionarySettings, "dictionaries", ("split", "descriptors")),
    "codes": Section(CodeSettings, "codes", ("descriptors", "dictionary")),
    "regions": Section(RegionSettings, "regions", ("split", "codes")),
    "pooled": Section(PoolingSettings, "vectors", ("codes", "regions")),
    "aggregates": Section(AggregateSettings, "vectors", ("descriptors", "dictionary")),
    "reductions": Section(ReductionSettings, "vectors", ("split", "vectors")),
    "classifiers": Section(ClassifierSettings, "classifiers", ("split", "labels", "vectors")),
}
