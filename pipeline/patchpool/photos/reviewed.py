"""`reviewed.csv`: the labels that people gave after the photos came into the project.

Rows are only ever added, so git merges two people's line by line. A row finds its photo by the
file's MD5, whatever that is called by now. It names the answer that its author saw and `replaces`,
at a later `turn`. Two answers of which neither replaces the other are a dispute.
"""

import io
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from patchpool.datasets.sheets import read_sheets
from patchpool.datasets.spreadsheet import as_typed, write_rows
from patchpool.errors import PatchpoolError
from patchpool.photos.inventory import write_whole
from patchpool.versioning.dvc import applied_experiment

REVIEWED = Path("reviewed.csv")
LEAVE_OUT = "(leave out)"
"""The label of a photo that is to be neither learned from nor sorted."""

CHOSEN, RANDOM, PICKED, CONFIRMED = "chosen", "random", "picked", "confirmed"
"""How a photo came to be looked at: by a person's own choice, drawn at random, picked with the
model's help, or to confirm the label that it had."""

_LOCK, _MEMORY = Path("data/.reviewed.lock"), Path("data/.reviewed.json")


class Row(NamedTuple):
    path: str
    label: str
    """Blank if the row only takes an answer back."""
    how: str = CHOSEN
    turn: int = 1
    replaces: str = ""
    md5: str = ""


class Verdict(NamedTuple):
    """What people have said of one photo."""

    labels: tuple[str, ...] = ()
    """The answers that stand: one, none after it was taken back, or several in a dispute."""
    is_picked: bool = False
    is_confirmed: bool = False
    turn: int = 0
    path: str = ""
    """What it was called at the last turn."""


class Decision(NamedTuple):
    path: str
    md5: str
    label: str
    how: str
    seen: Collection[str] | None = None
    """The answers that its author knew of. None: all that stand."""


def read_rows(root: Path = Path()) -> list[Row]:
    return list(map(_row, _read(root / REVIEWED)[1]))


def _row(cells: Mapping[str, str]) -> Row:
    path, label, how, turn, replaces, md5 = _content(cells)
    if turn and not turn.isdecimal():
        raise PatchpoolError(f"{REVIEWED} gives {path} the turn {turn!r}: use a number.")
    return Row(path, label, how or CHOSEN, int(turn or 1), replaces, md5)


def verdicts(rows: Iterable[Row], md5s: Mapping[str, str]) -> dict[str, Verdict]:
    """By MD5. `md5s` has that of each path, for rows that were typed without one."""
    histories = defaultdict(list)
    for row in rows:
        histories[row.md5 or md5s.get(row.path.replace("\\", "/"), row.path)].append(row)
    return {md5: _verdict(history) for md5, history in histories.items()}


def _verdict(history: list[Row]) -> Verdict:
    standing = [
        row
        for row in history
        if row.label and not any(r.replaces == row.label and r.turn > row.turn for r in history)
    ]
    hows = {row.how for row in history}
    return Verdict(
        tuple(sorted({row.label for row in standing})),
        is_picked=PICKED in hows and RANDOM not in hows,
        is_confirmed=any(row.how == CONFIRMED for row in standing),
        turn=(last := max(history, key=lambda row: (row.turn, row.path))).turn,
        path=last.path,
    )


def record(decisions: Iterable[Decision], md5s: Mapping[str, str], root: Path = Path()) -> None:
    """Add the rows that these decisions take: all of them, or after a crash none."""
    with _editing(root) as table:
        before = verdicts(map(_row, table), md5s)
        for path, md5, label, how, seen in decisions:
            old = before.get(md5, Verdict())
            replaced = [one for one in old.labels if seen is None or one in seen]
            if replaced == [label] and (how == CONFIRMED) == old.is_confirmed:
                continue
            for one in replaced or [""] * bool(label):
                row = Row(path, label, how, old.turn + 1, one, md5)
                table.append(dict(zip(Row._fields, map(str, row), strict=True)))


def keep_safe(root: Path = Path()) -> None:
    """Make sure that the file is there, with every row that it should have."""
    with _editing(root):
        pass


@contextmanager
def _editing(root: Path) -> Iterator[list[dict[str, str]]]:
    """The file's rows, to add to. First it gets back any that `dvc exp apply` has taken."""
    file, memory = root / REVIEWED, root / _MEMORY
    memory.parent.mkdir(exist_ok=True)
    with FileLock(root / _LOCK):
        (headings, table), applied = _read(file), applied_experiment(root)

        def save() -> None:
            keys = list(dict.fromkeys([*Row._fields, *headings]))
            lines = [[row.get(key, "") for key in keys] for row in table]
            write_rows(text := io.StringIO(), [keys, *lines])
            write_whole(file, text.getvalue().encode())

        then, remembered = json.loads(memory.read_bytes()) if memory.exists() else (applied, [])
        present = set(map(_content, table)) if then != applied else None
        lost = [row for row in remembered if present is not None and _content(row) not in present]
        if lost or not file.exists():
            table += lost
            save()
        count = len(table)
        yield table
        if len(table) > count:
            save()
        write_whole(memory, json.dumps([applied, table]).encode())


def _content(row: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(str(row.get(key, "")) for key in Row._fields)


def _read(file: Path) -> tuple[list[str], list[dict[str, str]]]:
    """The headings, and the rows."""
    if not file.exists():
        return [], []
    for rows in read_sheets(file)[0].readings:
        for row in (row for row in rows if row.cells[0].startswith("<<<<<<<")):
            raise PatchpoolError(
                f"Line {row.line} of {file} has a conflict. Run `patchpool merge`."
            )
        headings = [cell.lower() for cell in rows[0].cells] if rows else list(Row._fields)
        if {"path", "label"} <= set(headings):
            return headings, [
                dict(zip(headings, map(as_typed, cells), strict=False))
                for _, cells in rows
                if [cell.lower() for cell in cells[:2]] != headings[:2]  # A merge may repeat them.
            ]
    raise PatchpoolError(f"The first line of {file} must name the columns `path` and `label`.")
