"""Delivering the photos in a folder for each class."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from patchpool.datasets.files import files_under
from patchpool.datasets.names import printable
from patchpool.datasets.spreadsheet import write_rows
from patchpool.errors import PatchpoolError, counted
from patchpool.photos.folder import IMAGES
from patchpool.photos.stamp import take_stock
from patchpool.project.finished import Finished
from patchpool.project.params import dataset_settings
from patchpool.report.outcome import Outcome
from patchpool.runtime.progress import track

TABLE = "photos.csv"
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # On Windows.


class Sorted(NamedTuple):
    """A row of the table."""

    path: str
    label: str
    score: float | str
    status: str
    by: str
    """`person` or `model`."""
    file: str = ""


def sort_photos(root: Path, classifier: str, target: Path) -> str:
    """Copy the photos into `target`, which appears only when it is whole. Says what it holds."""
    place = dataset_settings(root).place
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise PatchpoolError(f"{target} exists, and `sort` replaces nothing. Name a new folder.")
    if any(target.resolve().is_relative_to((root / own).resolve()) for own in (place.path, IMAGES)):
        raise PatchpoolError(
            f"{target} lies among the project's photos, where the model's labels would pass for "
            "yours. Name a folder outside."
        )
    outcome = Finished(root, f"classifiers/{classifier}").outcome
    if len(outcome.splits.classes) < 2:
        raise PatchpoolError("Sorting needs labels of two classes. Try `patchpool review`.")
    take_stock(place, fetch=True, root=root)
    photos, rows = root / place.path, list(_placed(sorted(_rows(outcome)), outcome.splits.classes))
    files = {printable(file.relative_to(photos).as_posix()): file for file in files_under(photos)}
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".sorting-", dir=target.parent) as scratch:
        (draft := Path(scratch, "sorted")).mkdir()
        for row in track(rows, "copying"):
            (draft / row.file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(files[row.path], draft / row.file)
        with (draft / TABLE).open("w", encoding="utf-8", newline="") as table:
            write_rows(table, [Sorted._fields, *rows])
        if target.resolve().is_relative_to(root.resolve()):
            (draft / ".gitignore").write_text("*\n")
        draft.rename(target)
    by = {status: sum(row.status == status for row in rows) for status in ("", "sure", "check")}
    return (
        f"Copied {counted(len(rows), 'photo')} to {target}. The class folders have {by['']:,} that "
        f"people labelled and {by['sure']:,} that {classifier} is sure of. check/ has "
        f"{by['check']:,} and unknown/ {len(rows) - sum(by.values()):,}. {TABLE} lists them all."
    )


def _rows(outcome: Outcome) -> Iterator[Sorted]:
    for path, label in zip(outcome.paths, outcome.splits.labels, strict=True):
        yield Sorted(path, outcome.splits.classes[label], "", "", "person")
    for (path, label, score, status, _), state in zip(
        outcome.proposals, outcome.unlabelled.state.tolist(), strict=True
    ):
        yield Sorted(path, label, score, "check" if state else status, "model")


def _placed(rows: Iterable[Sorted], classes: list[str]) -> Iterator[Sorted]:
    taken = {"check", "unknown", TABLE}
    plain_first = sorted(classes, key=lambda name: folder_name(name) != name)
    folders = {name: _unused(PurePosixPath(folder_name(name)), taken) for name in plain_first}
    for row in rows:
        homes = {"check": f"check/{folders[row.label]}", "unknown": "unknown"}
        file = PurePosixPath(
            homes.get(row.status, folders[row.label]), PurePosixPath(row.path).name
        )
        yield row._replace(file=_unused(file, taken))


def folder_name(label: str) -> str:
    """One step of a path that any system takes, and that is neither hidden nor leads upwards."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$', "_", label)
    name = name.encode()[:200].decode(errors="ignore")
    return f"_{name}" if _DEVICES.fullmatch(name) else name


def _unused(path: PurePosixPath, taken: set[str]) -> str:
    """`path`, numbered if need be. Some disks ignore case."""
    names = (str(path.with_stem(f"{path.stem}-{n}") if n > 1 else path) for n in count(1))
    taken.add((name := next(name for name in names if name.casefold() not in taken)).casefold())
    return name
