"""What was understood of a folder of photos: which have which label, and which were left out."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from patchpool.datasets.names import printable
from patchpool.errors import PatchpoolError, bullets, counted

_MOST_CLASSES_SHOWN = 20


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
    unlabelled: list[Path] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)
    """Photos that the tables have no row for."""
    others: list[Path] = field(default_factory=list)
    """Files that are neither photos nor tables in use."""
    notes: list[str] = field(default_factory=list)

    def summary(self) -> str:
        """Classes, counts and parts, and what was left out."""
        labels = sorted({entry.label for entry in self.entries})
        counts = Counter((entry.label, entry.part) for entry in self.entries)
        parts = sorted({part for _, part in counts}, reverse=True)
        rows: list[list[Any]] = [["class", *(part or "photos" for part in parts)]]
        rows += [[label, *(counts[label, part] for part in parts)] for label in labels]
        rows += [["all", *(sum(counts[label, part] for label in labels) for part in parts)]]
        if len(labels) > _MOST_CLASSES_SHOWN + 1:
            rows[_MOST_CLASSES_SHOWN + 1 : -1] = [[f"({len(labels) - _MOST_CLASSES_SHOWN} more)"]]
        width = max(len(row[0]) for row in rows)
        table = [f"{name:{width}}" + "".join(f"{n:>8}" for n in cells) for name, *cells in rows]
        split = "They bring their own split." if any(parts) else "Test photos are drawn at random."
        found = f"{counted(len(self.entries), 'labelled photo')} in {len(labels)} classes"
        opening = f"Found {found}, from {self._origin()}. {split}{bullets(table, most=None)}"
        return printable("\n".join([opening, *self.remarks()]))

    def remarks(self) -> list[str]:
        left_out = [
            (self.unlabelled, "photo", "without a label"),
            (self.unlisted, "photo", "without a row in the table"),
            (self.others * (self.layout == "folders"), "file", "of another kind"),
        ]
        lines = [
            f"Left out {counted(len(files), noun)} {why}, such as {self._name(files[0])}."
            for files, noun, why in left_out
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


def require_classes(entries: Sequence[Entry], source: Path) -> None:
    labels = sorted({entry.label for entry in entries})
    if len(labels) < 2:
        found = f"only the class {labels[0]!r}" if labels else "no labelled images"
        raise PatchpoolError(
            f"{source} has {found}. A classifier needs at least two classes: give each a folder "
            "of its own, or list the images and their labels in a table. For a public benchmark "
            "in its own layout, set `dataset.layout`."
        )
