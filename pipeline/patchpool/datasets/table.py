"""Labels, and perhaps parts and groups, from the tables that come with a folder of photos."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from patchpool.datasets import names
from patchpool.datasets.columns import TICKS, Columns, find_columns
from patchpool.datasets.files import IMAGE_SUFFIXES, is_image
from patchpool.datasets.finder import Finder
from patchpool.datasets.folders import Folder, parts_of_images
from patchpool.datasets.listing import Entry
from patchpool.datasets.sheets import read_sheets
from patchpool.errors import PatchpoolError, bullets

_GUESSES = re.compile("submission|predict", re.IGNORECASE)
_OUR_ANSWERS = ["path", "label", "score"]


class Table(NamedTuple):
    """A CSV file, or one sheet of a workbook."""

    file: Path
    part: str
    """What its name says, as in `train.csv`."""
    columns: Columns

    @property
    def has_labels(self) -> bool:
        return "label" in self.columns.roles or bool(self.columns.ticked)

    def needs_a_label_column(self) -> PatchpoolError:
        found = ", ".join(filter(None, self.columns.headings))
        return PatchpoolError(
            f"{self.file} has the columns {found}, and none is called `label` or `class`. Name "
            "the one with the labels in `dataset.columns.label`; for `init`, add --set "
            "dataset.columns.label=NAME. To use class folders, set `dataset.labels` to folders."
        )


class Tables:
    """Reads tables about the photos under `top`. `named` has the headings that the user named."""

    def __init__(self, top: Folder, named: Mapping[Any, str]) -> None:
        self._top, self._named = top, named
        self._finder = Finder(top.path, top.all_images())

    def open(self, file: Path) -> list[Table]:
        """The sheets of `file` that list photos."""
        sheets = read_sheets(file)
        found = [
            (names.part_in(sheet.name)[0] or names.part_in(file.stem)[0], columns)
            for sheet in sheets
            if (columns := find_columns(sheet, file, self._named, lambda c: self._has(c, file)))
        ]
        return [Table(file, part, columns) for part, columns in found if "path" in columns.roles]

    def discover(self, files: Sequence[Path]) -> list[Table]:
        """The tables among `files` that list some of the photos, and hold nobody's guesses."""
        tables = []
        for file in files:
            try:
                tables += [] if _GUESSES.search(file.stem) else self.open(file)
            except PatchpoolError as error:
                raise PatchpoolError(
                    f"{error}\nIf this table holds no labels, move it away, or set "
                    "`dataset.labels` to the table that does, or to folders."
                ) from None
        return [t for t in tables if t.columns.headings[:3] != _OUR_ANSWERS and self._lists(t)]

    def entries(self, tables: Sequence[Table]) -> list[Entry]:
        """A row without a label gives an entry without one."""
        entries, verdicts = list[Entry](), defaultdict[Path, dict[str, int]](dict)
        for number, table in enumerate(tables):
            problems: list[str] = []
            own = list(self._rows(table, problems))
            problems += names.near_twins((entry.label for entry in entries + own), "labels")
            problems += names.near_twins((entry.group for entry in entries + own), "groups")
            for file, label, _, _ in (entry for entry in own if entry.label):
                for other, source in verdicts[file].items():
                    if other != label and source != number and label not in verdicts[file]:
                        problems.append(
                            f"{file.name} is {label!r} here and {other!r} in "
                            f"{tables[source].file}; to use one table, name it in `dataset.labels`"
                        )
                verdicts[file].setdefault(label, number)
            if problems:
                raise PatchpoolError(
                    f"Correct or remove these rows of {table.file}:{bullets(problems)}"
                )
            entries += own
        return list(dict.fromkeys(entries))

    def _rows(self, table: Table, problems: list[str]) -> Iterator[Entry]:
        columns, spellings = table.columns, dict[Path, tuple[str, ...]]()
        has_split = "split" in columns.roles and any(columns.cells(columns.roles["split"]))
        for line, cells in columns.rows:
            row = {role: cells[at] for role, at in columns.roles.items()}
            ticked = [columns.headings[at] for at in columns.ticked if cells[at].lower() in TICKS]
            label, split = row.get("label", "".join(ticked[:1])), row.get("split", "")
            label = "" if names.says_unsorted(label) else label
            part = names.part_named(split)
            files = self._meant(row["path"], table, label, part or table.part)
            if "\n" in "".join(row.values()):
                problem = "a cell has a line break in it; is a quote left open?"
            elif not files:
                problem = f"there is no file {row['path']!r} in {self._top.path}"
            elif len(files) > 1:
                problem = f"{row['path']!r} could be {files[0]} or {files[1]}; write its whole path"
            elif _is_another(spellings.setdefault(files[0], _steps(row)), _steps(row)):
                problem = f"there is no file {row['path']!r}, only {files[0]} of an earlier row"
            elif len(ticked) > 1:
                problem = f"{' and '.join(ticked)} are both ticked, but a photo has one label"
            elif label and split and not part:
                problem = f"the split {split!r} is not train, val or test"
            elif label and has_split and not split:
                problem = "this row has no split but others do"
            else:
                part = part or table.part or self._parts.get(files[0], "")
                yield Entry(files[0], label, part, row.get("group", ""))
                continue
            problems.append(f"line {line}: {problem}")

    def _meant(self, typed: str, table: Table, label: str, part: str) -> list[Path]:
        """Of photos with one name, that in the row's part, or else in its label's folder."""
        files = self._finder.candidates(typed, table.file) if typed else []
        if len(files) > 1:
            files = [file for file in files if part and self._parts.get(file) == part] or files
            files = [file for file in files if names.clean(file.parent.name) == label] or files
            later = self._top.path / names.UNLABELLED
            files = [file for file in files if not file.is_relative_to(later)] or files
        return files

    def _lists(self, table: Table) -> bool:
        cells = table.columns.cells(table.columns.roles["path"])
        return any(self._has(c, table.file) or c.lower().endswith(IMAGE_SUFFIXES) for c in cells)

    def _has(self, typed: str, table: Path) -> bool:
        return bool(typed and self._finder.candidates(typed, table))

    @cached_property
    def _parts(self) -> dict[Path, str]:
        return parts_of_images(self._top)


def photos_spelled_out(file: Path) -> list[Path]:
    """The photos, wherever they lie, whose exact path is in a cell of the table `file`."""
    readings = (rows for sheet in read_sheets(file) for rows in sheet.readings)
    cells = {cell for rows in readings for row in rows for cell in row.cells}
    paths = {os.path.normpath(file.parent / PureWindowsPath(cell).as_posix()) for cell in cells}
    return sorted(filter(is_image, map(Path, filter(os.path.isfile, paths))))


def _steps(row: Mapping[str, str]) -> tuple[str, ...]:
    """The folders that a row names."""
    return tuple(re.split(r"[/\\]+", row["path"].casefold()))[:-1]


def _is_another(one: Sequence[str], two: Sequence[str]) -> bool:
    """Whether two rows that led to one file name different folders for it."""
    return bool(one and two) and one[-1] != two[-1] and "." not in (one[-1], two[-1])
