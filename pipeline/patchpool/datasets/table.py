"""A CSV or TSV file of paths and labels, and perhaps splits and groups, as spreadsheets save it."""

import csv
import io
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath

from patchpool.datasets.listing import Entry, bullets, clean, files_under, part_named, settle_parts
from patchpool.errors import PatchpoolError

log = logging.getLogger(__name__)

_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "imagename", "photo"),
    "label": ("label", "class", "classname", "category"),
    "split": ("split", "set", "subset"),
    "group": ("group", "groupid"),
}


def list_table(table: Path, root: Path | None) -> list[Entry]:
    """Paths are relative to the table. With a `root`, every image must lie inside that folder."""
    finder, entries, problems = _Finder(table.parent, root), [], []
    for line, row in _rows(table):
        file, part = finder.find(row["path"]), part_named(row.get("split", ""))
        if file is None:
            problems.append(
                f"line {line}: there is no file {row['path']!r} in {root or table.parent}"
            )
        elif not row["label"]:
            problems.append(f"line {line}: {row['path']} has no label")
        elif "\n" in "".join(row.values()):
            problems.append(f"line {line}: a cell has a line break in it; is a quote left open?")
        elif row.get("split") and not part:
            problems.append(f"line {line}: the split {row['split']!r} is not train, val or test")
        else:
            entries.append(Entry(file, row["label"], part or "", row.get("group", "")))
    unplaced = [entry.file.name for entry in entries if not entry.part]
    if 0 < len(unplaced) < len(entries):
        problems.append(f"{len(unplaced)} rows, such as {unplaced[0]}, have no split but others do")
    problems += _near_twins({entry.label for entry in entries}, "labels")
    problems += _near_twins({entry.group for entry in entries}, "groups")
    if problems:
        raise PatchpoolError(f"Correct or remove these rows of {table}:{bullets(problems)}")
    return settle_parts(list(dict.fromkeys(entries)))


def _rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each row below the headings."""
    try:
        text = table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PatchpoolError(f'{table} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise PatchpoolError(f"The label file {table} cannot be read: {error.strerror}.") from None
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([clean(cell) for cell in row] for row in reader)
        for headings in rows:
            if columns := _columns(headings, table):
                break
        else:
            continue
        for cells in rows:
            if any(cells[len(headings) :]):
                raise PatchpoolError(
                    f"Line {reader.line_num} of {table} has more cells than there are headings. "
                    f"Put quotes around a cell that contains {delimiter!r}."
                )
            if any(cells) and cells != headings:
                cells += [""] * len(headings)
                yield reader.line_num, {name: cells[at] for name, at in columns.items()}
        return
    raise PatchpoolError(
        f"{table} has no row of headings. Add one that names the columns `path` and `label`, "
        "and `split` and `group` if there are any."
    )


def _columns(cells: list[str], table: Path) -> dict[str, int]:
    """Where each column is, if `cells` are the headings."""
    words = [re.sub(r"[\W_]", "", cell.lower()).removesuffix("s") for cell in cells]
    found = {}
    for name, headings in _HEADINGS.items():
        fitting = [at for at, word in enumerate(words) if word == name] or [
            at for at, word in enumerate(words) if word in headings or f"{word}s" in headings
        ]
        if fitting:
            found[name] = fitting
    if not {"path", "label"} <= found.keys():
        return {}
    for name, fitting in found.items():
        if len(fitting) > 1:
            rivals = " and ".join(repr(cells[at]) for at in fitting)
            raise PatchpoolError(f"In {table}, {rivals} could each be the {name}: rename one.")
    columns = {name: at for name, (at,) in found.items()}
    if unused := [cell for at, cell in enumerate(cells) if cell and at not in columns.values()]:
        log.warning(
            "Unused columns in %s: %s. Name one `group` to keep its photos on one side of splits.",
            *(table, ", ".join(unused)),
        )
    return columns


def _near_twins(names: set[str], kind: str) -> list[str]:
    spellings = defaultdict(list)
    for name in sorted(names):
        spellings[" ".join(name.casefold().split())].append(repr(name))
    return [
        f"the {kind} {' and '.join(twins)} differ only in case or spacing"
        for twins in spellings.values()
        if len(twins) > 1
    ]


class _Finder:
    """Finds the file that a cell means, as the system that it was typed on would."""

    def __init__(self, base: Path, root: Path | None) -> None:
        self._base, self._root = base, root

    def find(self, typed: str) -> Path | None:
        path = PureWindowsPath(typed)  # Knows both kinds of slash, and drive letters.
        literal = Path(os.path.normpath(self._base / path.as_posix()))
        is_inside = not self._root or not os.path.relpath(literal, self._root).startswith("..")
        if is_inside and os.path.isfile(literal):  # noqa: PTH113 (Path raises on overlong names.)
            return literal
        # An absolute path from another machine still ends in the path inside the folder.
        tails = (self._top.joinpath(*path.parts[skip:]) for skip in range(1, len(path.parts)))
        for candidate in tails if path.anchor else [literal]:
            if len(files := self._files.get(_spelling(candidate), [])) == 1:
                return files[0]
        return None

    @property
    def _top(self) -> Path:
        return self._root or self._base

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in files_under(self._top):
            files[_spelling(file)].append(file)
        return files


def _spelling(path: Path) -> str:
    return clean(os.path.normpath(path)).casefold()
