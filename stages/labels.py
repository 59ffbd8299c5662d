"""Give each photo its label: the one in `reviewed.csv`, or else the one that it came with."""

import logging
from collections.abc import Mapping

import numpy as np

from patchpool.datasets.names import Spellings
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.errors import bullets, counted
from patchpool.photos.labelling import as_label
from patchpool.photos.reviewed import LEAVE_OUT, REVIEWED, Verdict, read_rows, verdicts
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
        spell, rows = Spellings(filter(None, given)), read_rows()
        for row in sorted(rows, key=lambda row: row.label):  # So that a merge's order has no say.
            as_label(row.label, spell)
        rows = [
            row._replace(label=as_label(row.label, spell), replaces=as_label(row.replaces, spell))
            for row in rows
        ]
        said = verdicts(rows, dict(zip(paths, md5s, strict=True)))
        own = [said.get(md5, Verdict()) for md5 in md5s]
        _warn(paths, own, {row.md5 or row.path: row.path for row in rows}, said, set(md5s))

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


def _warn(
    paths: list[str],
    own: list[Verdict],
    names: Mapping[str, str],
    said: Mapping[str, Verdict],
    present: set[str],
) -> None:
    pairs = zip(paths, own, strict=True)
    if disputes := [f"{path}: {' or '.join(v.labels)}" for path, v in pairs if len(v.labels) > 1]:
        log.warning(
            "%s has different answers for %s. These count as unlabelled until you label them "
            "again:%s",
            *(REVIEWED, counted(len(disputes), "photo"), bullets(disputes)),
        )
    if gone := [names[key] for key, v in said.items() if v.labels and key not in present]:
        log.warning(
            "%s has labels for %s that the project lacks, or whose file has changed:%s",
            *(REVIEWED, counted(len(gone), "photo"), bullets(gone, most=5)),
        )
