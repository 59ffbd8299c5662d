"""Taking a person's table of labels into `reviewed.csv`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from patchpool.datasets import names
from patchpool.datasets.columns import Columns, find_columns
from patchpool.datasets.find import list_images
from patchpool.datasets.finder import Finder
from patchpool.datasets.listing import Place
from patchpool.datasets.sheets import read_sheets
from patchpool.datasets.spreadsheet import as_typed
from patchpool.engine.checking import did_you_mean
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.photos import reviewed
from patchpool.photos.reviewed import CHOSEN, LEAVE_OUT, PICKED, RANDOM, REVIEWED, Decision, Verdict
from patchpool.photos.stamp import current_md5s, take_stock
from patchpool.versioning.history import History

_LEAVE_OUT = re.compile(r"\W*(leave|left)[\W_]*(this|it)?[\W_]*out\W*|\W*(exclude|ignore|skip)\W*")
_LONGEST = 200


def take_labels(place: Place, table: Path) -> list[str]:
    """Record every row of `table`, or none if one is wrong. Returns what to tell the user."""
    if table.exists() and REVIEWED.exists() and table.samefile(REVIEWED):
        raise PatchpoolError(f"{REVIEWED} counts as it is. Run `dvc repro`.")
    take_stock(place, fetch=True)
    project = _Project(place)
    decisions = project.decisions(table)
    news = project.news(decisions)
    reviewed.record(news, project.md5s)
    classes = sorted({decision.label for decision in news} - project.classes - {LEAVE_OUT})
    kept = [decision for decision in news if decision.label != LEAVE_OUT]
    corrected = sum(bool(project.now(decision)) for decision in kept)
    told = (
        f"{counted(len(kept) - corrected, 'new label')}, {counted(corrected, 'correction')} and "
        f"{counted(len(news) - len(kept), 'photo')} to leave out"
    )
    return [
        f"Wrote to {REVIEWED}: {told}." if news else "The project has all these labels already.",
        *(f"{c!r} is a new class.{did_you_mean(c, project.classes, False)}" for c in classes),
    ]


def as_label(typed: str, spell: names.Spellings) -> str:
    """What a person means by `typed`: a class, leaving the photo out, or blank for no answer."""
    label = names.clean(typed)
    if "\n" in label or len(label) > _LONGEST:
        raise PatchpoolError(f"a label is one line of at most {_LONGEST} letters")
    if label not in spell and _LEAVE_OUT.fullmatch(label.lower()):
        return LEAVE_OUT
    return "" if names.says_unsorted(label) else spell(label)


def guard_typed_labels(place: Place, history: History) -> None:
    """Stop a run that would replace a `next.csv` in which somebody has typed labels."""
    for table in list(history.edited_lists()):
        with suppress(PatchpoolError):
            if not (project := _Project(place)).news(project.decisions(table, may_be_empty=True)):
                continue
        raise PatchpoolError(
            f"{table} was edited, and this run would replace it. To keep its labels, run "
            f"`patchpool label {table}`. Otherwise move or delete the file."
        )


class _Project:
    """The photos as they are now, with the labels that they have."""

    def __init__(self, place: Place) -> None:
        listing, self.md5s = list_images(place), current_md5s(place)
        self._root, entries = listing.root, listing.entries + listing.without_label
        self._finder = Finder(listing.root, (entry.file for entry in entries))
        self._given = {self._name(entry.file): entry.label for entry in listing.entries}
        self._verdicts = reviewed.verdicts(reviewed.read_rows(), self.md5s)
        said = {label for verdict in self._verdicts.values() for label in verdict.labels}
        self.classes = {*self._given.values(), *said} - {LEAVE_OUT}

    def now(self, decision: Decision) -> tuple[str, ...]:
        given = self._given.get(decision.path)
        return self._verdicts.get(decision.md5, Verdict()).labels or ((given,) if given else ())

    def news(self, decisions: Iterable[Decision]) -> list[Decision]:
        return [decision for decision in decisions if self.now(decision) != (decision.label,)]

    def decisions(self, table: Path, may_be_empty: bool = False) -> list[Decision]:
        spell, whys = names.Spellings(self.classes), _whys()
        found, problems = dict[str, tuple[int, Decision]](), []
        for line, typed, label, why in self._rows(table):
            try:
                if label := as_label(label, spell):
                    path = self._photo(typed, table)
                    why = why or whys.get(path, "")
                    how = RANDOM if why == RANDOM else PICKED if why else CHOSEN
                    new = Decision(path, self.md5s[path], label, how)
                    first, old = found.setdefault(new.md5, (line, new))
                    if old.label != label:
                        raise PatchpoolError(f"the same photo is {old.label!r} in line {first}")
            except PatchpoolError as error:
                problems.append(f"line {line}: {error}")
        if problems:
            raise PatchpoolError(f"Nothing was recorded. Correct {table}:{bullets(problems)}")
        if not found and not may_be_empty:
            raise PatchpoolError(f"The column `label` of {table} is empty. Fill it in, and save.")
        return [decision for _, decision in found.values()]

    def _rows(self, table: Path) -> Iterator[tuple[int, str, str, str]]:
        sheets = _columns(table, lambda cell: bool(cell and self._candidates(cell, table)))
        if not sheets:
            raise PatchpoolError(f"{table} needs the columns `path` and `label`.")
        for columns in sheets:
            headings = [heading.lower() for heading in columns.headings]
            if {"score", "status"} & set(headings) and "proposal" not in headings:
                raise PatchpoolError(
                    f"{table} has a model's answers, which must not pass for a person's. Keep only "
                    "the rows that you have checked, and delete the columns `score` and `status`."
                )
            for line, cells in columns.rows:
                path, label = (as_typed(cells[columns.roles[role]]) for role in ("path", "label"))
                yield line, path, label, cells[headings.index("why")] if "why" in headings else ""

    def _photo(self, typed: str, table: Path) -> str:
        files = list(map(self._name, self._candidates(typed, table))) if typed else []
        if not files:
            raise PatchpoolError(f"there is no photo {typed!r} in {self._root}")
        if len({self.md5s[file] for file in files}) > 1:
            raise PatchpoolError(f"{typed!r} could be {files[0]} or {files[1]}; write which")
        return files[0]

    def _candidates(self, typed: str, table: Path) -> list[Path]:
        return self._finder.candidates(typed, self._root / table.name)

    def _name(self, file: Path) -> str:
        return names.printable(file.relative_to(self._root).as_posix())


def _columns(table: Path, is_photo: Callable[[str], bool]) -> list[Columns]:
    found = (find_columns(sheet, table, {}, is_photo) for sheet in read_sheets(table))
    return [columns for columns in found if columns and {"path", "label"} <= columns.roles.keys()]


def _whys() -> Mapping[str, str]:
    """Why any classifier has asked for each photo."""
    whys = dict[str, str]()
    for table in Path("results").glob("*/next.csv"):
        with suppress(PatchpoolError, ValueError):
            for columns in _columns(table, lambda cell: False):
                paths, reasons = (columns.cells(columns.headings.index(h)) for h in ("path", "why"))
                asked = zip(map(as_typed, paths), reasons, strict=True)
                whys |= {path: why for path, why in asked if whys.get(path) != RANDOM}
    return whys
