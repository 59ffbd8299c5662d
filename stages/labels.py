"""Give each photo its label: the one in `reviewed.csv`, or else the one that it came with."""

import logging
from collections.abc import Iterable, Mapping

import numpy as np

from patchpool.datasets.names import Spellings
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.photos.labelling import as_label
from patchpool.photos.reviewed import LEAVE_OUT, REVIEWED, Row, Verdict, read_rows, verdicts
from patchpool.storage.labels import COLUMNS, DISPUTED, LEFT_OUT

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.8


class Labeller(Step):
    reads, writes, only_store = ("files",), "dataset", "labels"
    typed_files = (REVIEWED.as_posix(),)

    @classmethod
    def run(cls, stage: Stage) -> None:
        store = stage.open("files")
        files = {name: store.read(name) for name in COLUMNS}
        paths, md5s, given = (files[name].tolist() for name in ("path", "md5", "label"))
        rows = _spelled_alike(read_rows(), Spellings(filter(None, given)))
        said = verdicts(rows, dict(zip(paths, md5s, strict=True)))
        own = [said.get(md5, Verdict()) for md5 in md5s]
        _report_clashes(zip(paths, given, own, strict=True))
        present = set(md5s)
        gone = [v.path for md5, v in said.items() if v.labels and md5 not in present]
        _warn("{} that the project lacks, or whose file has changed", gone)

        answers = [verdict.labels or (label,) for verdict, label in zip(own, given, strict=True)]
        states = [DISPUTED if len(a) > 1 else LEFT_OUT * (a[0] == LEAVE_OUT) for a in answers]
        labels = np.array(["" if s else a[0] for a, s in zip(answers, states, strict=True)])
        came_without = np.array(given) == ""
        is_drawn = _drawn_at_random(np.array(md5s), came_without, said)
        files |= {
            "label": labels,
            "is_later": came_without | ~np.isin(labels, given),
            "is_picked": came_without & ~is_drawn & [verdict.is_picked for verdict in own],
            "is_confirmed": np.array([verdict.is_confirmed for verdict in own]),
        }
        for name, values in files.items():
            stage.draft.put(name, values[labels != ""])
        for name in ("image", "copy_of", "path", "md5", "group"):
            stage.draft.put(f"unlabelled/{name}", files[name][labels == ""])
        stage.draft.put("unlabelled/state", np.array(states)[labels == ""])
        stage.seal(skipped=store.attrs["skipped"])


def _drawn_at_random(
    md5s: np.ndarray, among: np.ndarray, said: Mapping[str, Verdict]
) -> np.ndarray:
    """Which photos belong to the random sample, however they came to be labelled.

    `next.csv` draws in the order of the MD5s, passing over photos that were picked already. Those
    must count too, or the sample would lack the hard ones. It reaches as far as people have gone.
    """
    order = np.unique(md5s[among])
    answered = np.cumsum([bool(said.get(md5, Verdict()).labels) for md5 in order.tolist()])
    reached = np.flatnonzero(answered >= _NEARLY_ALL * np.arange(1, len(order) + 1))
    return np.isin(md5s, order[: reached.max(initial=-1) + 1])


def _spelled_alike(rows: list[Row], spell: Spellings) -> list[Row]:
    """Teammates may have typed one class in two ways. The order of a merge has no say in which."""
    typed = sorted({label for row in rows for label in (row.label, row.replaces)})
    try:
        meant = {label: as_label(label, spell) for label in typed}
    except PatchpoolError as error:
        raise PatchpoolError(f"Correct {REVIEWED}: {error}. Is a quote left open?") from None
    return [row._replace(label=meant[row.label], replaces=meant[row.replaces]) for row in rows]


def _report_clashes(files: Iterable[tuple[str, str, Verdict]]) -> None:
    """Each file is its path, the label that it came with, and what people have said of it."""
    disputed, moved = [], []
    for path, given, verdict in files:
        has_moved = given in path.split("/") and given not in verdict.path.split("/")
        if len(verdict.labels) > 1:
            disputed.append(f"{path}: {' or '.join(verdict.labels)}")
        elif has_moved and verdict.labels and given not in verdict.labels:
            moved.append(f"{path}: {verdict.labels[0]}")
    _warn("{} on which people disagree. They count as unlabelled until you label them", disputed)
    _warn("{} since moved to another class. Its label counts until you give another", moved)


def _warn(text: str, photos: list[str]) -> None:
    if photos:
        what = text.format(counted(len(photos), "photo"))
        log.warning("%s has labels for %s:%s", REVIEWED, what, bullets(photos, most=20))
