"""A classifier's stage: what it makes of every photo, labelled or not, as a store of findings."""

from pathlib import Path
from typing import Any

import numpy as np

from patchpool.engine.data import Data
from patchpool.engine.stage import Stage
from patchpool.engine.stores import Stored, run_step
from patchpool.kernels import picking
from patchpool.kernels.certainty import UNKNOWN, Answers
from patchpool.report.files import write_results
from patchpool.report.outcome import Outcome
from patchpool.storage.labels import DISPUTED, LEFT_OUT, Unlabelled, read_photos
from patchpool.storage.learned import write_split
from patchpool.storage.splits import Splits
from patchpool.storage.store import Store

_LEAST_PICKS, _PICKS_PER_CLASS = 200, 5
_MOST_SEEN = 5000


def fit_and_judge(stage: Stage) -> None:
    splits, table = Splits(stage.open("split")), stage.open("labels", shapes_output=False)
    findings = stage.second_output(f"findings/{stage.name}")

    def judge(split: int, step: Any, inputs: list[Data]) -> None:
        """A training photo is judged by the fold that held it out."""
        chances = np.zeros((len(splits.labels), max(1, len(splits.classes))), np.float32)
        if len(splits.classes) > 1:
            others = ~splits.in_train[split]
            chances[~others] = step._head.held_out
            chances[others] = step.probabilities(inputs[0][splits.images[others]])
        found = {
            "predicted": chances.argmax(axis=1),
            "confidence": chances.max(axis=1),
            "label_probability": chances[np.arange(len(chances)), splits.labels],
            "C": step.C,
            "gain": np.asarray(step._head.gain),
            "learned_from": np.asarray(step._head.unlabelled),
        }
        write_split(findings.draft, found, split, len(splits))

    findings.lineage = (store := run_step(stage, after_fit=judge)).lineage
    stored = Stored(Path(), stage.sections, store.lineage, splits.final)
    node = stored.node(stage.name)
    for name, values in _answer(node.step, stored.value(node.sources[0]), splits, table).items():
        findings.draft.put(name, values)
    sealed = findings.seal(dimension=node.step.weights.shape[1], labels=table.attrs["id"])
    write_results(stage.results, Outcome(sealed, splits, table))


def _answer(step: Any, vectors: Data, splits: Splits, table: Store) -> dict[str, np.ndarray]:
    """Arrays with a row for each unlabelled file that is not left out, and the next to label."""
    every = Unlabelled.read(table)
    files, left_out = every.sortable(), every.state == LEFT_OUT
    answers: Answers = step.answers(vectors[files.image])
    disputed = np.flatnonzero(files.state == DISPUTED).tolist()
    picks = [picking.Pick(at, picking.DISPUTED) for at in disputed]
    if len(some := files.distinct(np.append(read_photos(table), every.copy_of[left_out]))):
        seen = np.union1d(splits.images, every.image[left_out])[:_MOST_SEEN]
        found = picking.pick_next(
            Answers(*(part[some] for part in answers)),
            step.sketches(vectors[seen]),
            np.bincount(splits.labels),
            np.argsort(files.md5[some], kind="stable"),
            max(_LEAST_PICKS, _PICKS_PER_CLASS * len(splits.classes)),
        )
        picks += [pick._replace(image=some[pick.image]) for pick in found]
    groups = np.full(len(files.image), -1)
    unnamed = (answers.status == UNKNOWN) | (len(splits.classes) < 2)
    groups[unnamed] = picking.groups_of(answers.sketches[unnamed])
    return {
        "unlabelled/predicted": answers.probabilities.argmax(axis=1),
        "unlabelled/score": answers.probabilities.max(axis=1),
        "unlabelled/status": answers.status,
        "unlabelled/group": groups,
        "next": np.array(picks, int).reshape(-1, 2),
    }
