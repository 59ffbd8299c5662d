"""From the section `dataset` to a list of labelled files."""

from pathlib import Path

from patchpool.datasets.benchmarks import LAYOUTS
from patchpool.datasets.folders import list_folders
from patchpool.datasets.listing import Entry, require_classes
from patchpool.datasets.table import list_table
from patchpool.errors import PatchpoolError
from patchpool.settings.dataset import DatasetSettings


def find_images(settings: DatasetSettings) -> list[Entry]:
    root = Path(settings.path)
    if not root.is_dir():
        raise PatchpoolError(f"There is no folder {root}. Set `dataset.path` to your images.")
    if settings.labels:
        entries = list_table(root / settings.labels, root)
    else:
        entries = LAYOUTS.get(settings.layout, list_folders)(root)
    require_classes(entries, root)
    return entries
