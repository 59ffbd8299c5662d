"""Which row of a table has the headings, and which column holds what."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from patchpool.datasets.sheets import Row, Sheet
from patchpool.errors import PatchpoolError

_HEADINGS = {  # For each role, the likeliest headings first.
    "path": (
        "path",
        "filepath imagepath file filename image imagename imagefile photo picture img fname",
        "imageid photoid imgid id name",
    ),
    "label": ("label", "class classname category labelname", "target"),
    "split": ("split", "set subset"),
    "group": ("group", "groupid"),
}
TICKS = {"1", "1.0", "true", "x", "yes"}
_BLANKS = {"", "0", "0.0", "false", "no"}
_TOP = 50  # Rows in which the headings and the first photo are looked for.


class Columns(NamedTuple):
    headings: list[str]
    rows: list[Row]
    """Those below the headings."""
    roles: dict[str, int]
    ticked: list[int]
    """Where there is no label column: a column for each class, in which its photos are ticked."""

    def unused(self) -> list[int]:
        used = {*self.roles.values(), *self.ticked}
        return [at for at, heading in enumerate(self.headings) if heading and at not in used]

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]


def find_columns(
    sheet: Sheet, table: Path, named: Mapping[str, str], is_photo: Callable[[str], bool]
) -> Columns | None:
    """None if the sheet lists no photos. `named` has the headings that the user gave to roles."""
    readings = []
    for rows in sheet.readings:
        for at, row in enumerate(rows[:_TOP]):
            if _fitting("path", row.cells, named) and _fitting("label", row.cells, named):
                return _columns(row.cells, rows[at + 1 :], table, named, is_photo)
        readings.append(rows)
    for rows in sorted(readings, key=lambda rows: -sum(len(r.cells) > 1 for r in rows[:_TOP])):
        for at, row in enumerate(rows[:_TOP]):
            if any(map(is_photo, row.cells)):
                if len(row.cells) < 2:  # Only a list of files.
                    return None
                if not at:
                    raise PatchpoolError(
                        f"{table} has no row of headings. Add one that names the columns `path` "
                        "and `label`, and `split` and `group` if there are any."
                    )
                headings = max(reversed(rows[:at]), key=lambda r: _looks_like_headings(r, named))
                below = rows[rows.index(headings) + 1 :]
                return _columns(headings.cells, below, table, named, is_photo)
    return None


def _looks_like_headings(row: Row, named: Mapping[str, str]) -> tuple[int, bool, int]:
    return sum(map(bool, row.cells)), bool(_fitting("path", row.cells, named)), -row.line


def _columns(
    headings: list[str],
    below: Sequence[Row],
    table: Path,
    named: Mapping[str, str],
    is_photo: Callable[[str], bool],
) -> Columns:
    rows = []
    for line, cells in below:
        if any(cells[len(headings) :]):
            raise PatchpoolError(
                f"Line {line} of {table} has more cells than there are headings. Put quotes "
                "around a cell that contains the sign that separates cells."
            )
        if cells != headings:
            rows.append(Row(line, cells + [""] * (len(headings) - len(cells))))
    columns = Columns(headings, rows, {}, [])
    for role in _HEADINGS:
        fitting = _fitting(role, headings, named)
        if role == "path" and role not in named:
            fitting = _naming_photos(columns, fitting, is_photo)
        if len(fitting) > 1:
            rivals = " and ".join(repr(headings[at]) for at in fitting)
            raise PatchpoolError(
                f"In {table}, {rivals} could each be the {role}. Rename one, or name the right "
                f"one in `dataset.columns.{role}`."
            )
        if fitting:
            columns.roles[role] = fitting[0]
        elif role in named:
            raise PatchpoolError(
                f"`dataset.columns.{role}` is {named[role]!r}, but {table} has only the columns "
                f"{', '.join(filter(None, headings))}."
            )
    if "label" not in columns.roles:
        marks = {at: {cell.lower() for cell in columns.cells(at)} for at in columns.unused()}
        ticked = [at for at, seen in marks.items() if seen <= TICKS | _BLANKS]
        single = sum(sum(cells[at].lower() in TICKS for at in ticked) == 1 for _, cells in rows)
        if len(ticked) > 1 and (len(ticked) == len(marks) or single > 0.9 * len(rows)):
            columns.ticked.extend(ticked)
    return columns


def _naming_photos(
    columns: Columns, fitting: list[int], is_photo: Callable[[str], bool]
) -> list[int]:
    """The columns that name photos: by their heading if they do, and else by their cells."""

    def hits(at: int) -> tuple[int, int]:
        """A name with its extension is surer than a row's number that a photo happens to have."""
        photos = set(filter(is_photo, columns.cells(at)[:_TOP]))
        return len(photos), sum(not cell.isdecimal() for cell in photos)

    scores = [hits(at) for at in range(len(columns.headings))]
    best = [at for at, score in enumerate(scores) if score == max(scores)]
    if not max(scores)[0] or (len(fitting) == 1 and scores[fitting[0]][1]):
        return fitting
    return [at for at in best if at in fitting] or best


def _fitting(role: str, headings: Sequence[str], named: Mapping[str, str]) -> list[int]:
    words = list(map(_word, headings))
    taken = {_word(heading) for other, heading in named.items() if other != role}
    for tier in [_word(named[role])] if role in named else _HEADINGS[role]:
        wanted = {spelling for word in tier.split() for spelling in (word, f"{word}s")} - taken
        if fitting := [at for at, word in enumerate(words) if word in wanted]:
            return fitting
    return []


def _word(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())
