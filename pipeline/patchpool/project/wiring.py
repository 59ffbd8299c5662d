"""The sections of `params.yaml`: each one's keys, what it reads, and where it writes.

No stage imports this. It says what `dvc.yaml` says, and a test holds the two together.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from patchpool.settings.activations import ActivationSettings
from patchpool.settings.aggregates import AggregateSettings
from patchpool.settings.classifiers import ClassifierSettings
from patchpool.settings.codes import CodeSettings
from patchpool.settings.dataset import DatasetSettings
from patchpool.settings.dictionaries import DictionarySettings
from patchpool.settings.downloads import DownloadSettings
from patchpool.settings.finetune import FinetuneSettings
from patchpool.settings.fusions import FusionSettings
from patchpool.settings.pooled import PoolingSettings
from patchpool.settings.reductions import ReductionSettings
from patchpool.settings.regions import RegionSettings
from patchpool.settings.sample import SampleSettings
from patchpool.settings.sift import SiftSettings
from patchpool.settings.split import SplitSettings
from patchpool.settings.summaries import SummarySettings

FIXED = {"images": "dataset/images", "labels": "dataset/labels", "split": "split/split"}
"""The stores that every project has exactly one of."""

NAMED = {
    "weights": "weights",
    "descriptors": "descriptors",
    "dictionary": "dictionaries",
    "codes": "codes",
    "regions": "regions",
    "vectors": "vectors",
    "other": "vectors",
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
    "summaries": Section(SummarySettings, "vectors", ("descriptors",)),
    "fusions": Section(FusionSettings, "vectors", ("split", "vectors", "other")),
    "reductions": Section(ReductionSettings, "vectors", ("split", "vectors")),
    "classifiers": Section(ClassifierSettings, "classifiers", ("split", "labels", "vectors")),
}


class Entry(NamedTuple):
    """One stage."""

    section: str
    key: str
    settings: Any
    name: str
    """Its output, as in `descriptors/dense`."""
    inputs: dict[str, str]

    def __str__(self) -> str:
        return f"{self.section}.{self.key}" if self.key else self.section


def report_entries(entries: Sequence[Entry]) -> list[Entry]:
    """The stages that have no section of their own: `photos`, the report, and its figures."""
    figures, findings, first = [], [], []
    for entry in entries:
        if entry.section == "dataset":
            first.append(Entry("photos", "", entry.settings, "dataset/photos.stamp", {}))
        elif entry.section == "regions":
            inputs = {"images": FIXED["images"], **entry.inputs, "regions": entry.name}
            figures.append(Entry("words", entry.key, None, f"findings/words/{entry.key}", inputs))
        elif entry.section == "activations":
            inputs = {"images": FIXED["images"], "descriptors": entry.name}
            figures.append(Entry("maps", entry.key, None, f"findings/maps/{entry.key}", inputs))
        elif entry.section == "classifiers":
            findings.append(f"findings/{entry.name}")
    findings += [figure.name for figure in figures]
    return [
        *first,
        *figures,
        Entry("report", "", None, "report", FIXED | {name: name for name in findings}),
    ]
