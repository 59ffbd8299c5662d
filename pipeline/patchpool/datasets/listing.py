"""What was understood of a folder of photos: which have which label, and which were left out."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from patchpool.datasets.names import printable
from patchpool.errors import bullets, counted

_MOST_CLASSES_SHOWN = 20
_NO_LABELS = (
    "Found no labels, so the first run proposes photos to name. If these photos do have labels, "
    "give each class a folder, list them in a table, or for a benchmark set `dataset.layout`."
)


@dataclass(frozen=True)
class Place:
    """Where the photos are, and how their labels are given: as in the section `dataset`."""

    path: str
    labels: str | None = None
    columns: Mapping[Any, str] = field(default_factory=dict)
    layout: str = "folders"


class Entry(NamedTuple):
    file: Path
    label: str
    part: str = ""
    """`train` or `test`, where the data set brings a split of its own."""
    group: str = ""


@dataclass
class Listing:
    root: Path
    entries: list[Entry]
    layout: str = "folders"
    tables: list[Path] = field(default_factory=list)
    """The tables that gave the labels."""
    unlabelled: list[Entry] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)
    """Photos that the tables, or a benchmark's lists, have no row for."""
    others: list[Path] = field(default_factory=list)
    """Files that are neither photos nor tables in use."""
    notes: list[str] = field(default_factory=list)

    @property
    def without_label(self) -> list[Entry]:
        """The photos to find labels for. A benchmark's stray files are none of them."""
        return self.unlabelled + [Entry(file, "") for file in self.unlisted if self.tables]

    def summary(self) -> str:
        """Classes, counts and parts, and what was left out."""
        labels = sorted({entry.label for entry in self.entries})
        if not labels:
            return printable("\n".join([_NO_LABELS, *self.remarks()]))
        counts = Counter((entry.label, entry.part) for entry in self.entries)
        parts = sorted({part for _, part in counts}, reverse=True)
        rows: list[list[Any]] = [["class", *(part or "photos" for part in parts)]]
        rows += [[label, *(counts[label, part] for part in parts)] for label in labels]
        rows += [["all", *(sum(counts[label, part] for label in labels) for part in parts)]]
        if len(labels) > _MOST_CLASSES_SHOWN + 1:
            rows[_MOST_CLASSES_SHOWN + 1 : -1] = [[f"({len(labels) - _MOST_CLASSES_SHOWN} more)"]]
        width = max(len(row[0]) for row in rows)
        table = [f"{name:{width}}" + "".join(f"{n:>8}" for n in cells) for name, *cells in rows]
        split = " They bring their own split." * any(parts)
        found = f"{counted(len(self.entries), 'labelled photo')} in {counted(len(labels), 'class')}"
        opening = f"Found {found}, from {self._origin()}.{split}{bullets(table, most=None)}"
        return printable("\n".join([opening, *self.remarks()]))

    def remarks(self) -> list[str]:
        kinds = {
            "Found {} without a label": ([entry.file for entry in self.without_label], "photo"),
            "Left out {} that its lists do not name": (self.unlisted * (not self.tables), "photo"),
            "Left out {} of another kind": (self.others * (self.layout == "folders"), "file"),
        }
        lines = [
            f"{text.format(counted(len(files), noun))}, such as {self._name(files[0])}."
            for text, (files, noun) in kinds.items()
            if files
        ]
        return lines + self.notes

    def _name(self, file: Path) -> str:
        return os.path.relpath(file, self.root)

    def _origin(self) -> str:
        if self.layout != "folders":
            return f"the layout {self.layout}"
        return ", ".join(map(self._name, self.tables[:3])) or "class folders"


def settle_parts(entries: list[Entry]) -> list[Entry]:
    """Validation images train where there are test images, and else they test.

    So do images outside any part, where others are inside one.
    """
    parts = {entry.part or "train" for entry in entries}
    sides = {"": "train", "validation": "train" if "test" in parts else "test"}
    return [e._replace(part=sides.get(e.part, e.part) if len(parts) > 1 else "") for e in entries]
