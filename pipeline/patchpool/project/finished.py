"""A result of the last run, with the stores that it was made from."""

from functools import cached_property
from pathlib import Path

from patchpool.engine.checking import did_you_mean
from patchpool.engine.sections import Sections
from patchpool.engine.stores import Stored
from patchpool.errors import PatchpoolError, bullets
from patchpool.project.freshness import out_of_date
from patchpool.project.params import load_params
from patchpool.project.results import read_metrics
from patchpool.report.advice import leader
from patchpool.report.outcome import Outcome
from patchpool.storage.splits import Splits
from patchpool.storage.store import merge_lineage, store_path
from patchpool.versioning.history import History


class Finished:
    """The store `name`, such as `classifiers/best`. One that is out of date is refused."""

    def __init__(self, root: Path, name: str, may_be_stale: bool = False) -> None:
        self.root, self.name, (folder, _, key) = root, name, name.partition("/")
        known = load_params(root).get("classifiers") or {}
        if folder == "classifiers" and key not in known:
            raise PatchpoolError(f"There is no classifier {key!r}.{did_you_mean(key, known)}")
        if not may_be_stale:
            if name not in (stale := out_of_date(root, [name])):
                others = [other for other in out_of_date(root) if other.startswith(folder)]
                raise PatchpoolError(f"There are no {name}.{did_you_mean(name, others)}")
            if stale[name]:
                raise PatchpoolError(
                    f"{key} is out of date, so run `dvc repro`:{bullets(stale[name])}"
                )
        self._history = History(root)
        split = self._history.current(store_path("split/split"))
        own = self._history.current(store_path(name)).lineage
        self.splits = Splits(split)
        self.lineage = merge_lineage(split.lineage, own, name)

    @cached_property
    def stored(self) -> Stored:
        """The delivered model's steps and outputs. This runs the project's own steps' files."""
        return Stored(self.root, Sections.of_project(self.root), self.lineage, self.splits.final)

    @cached_property
    def outcome(self) -> Outcome:
        names = f"findings/{self.name}", "dataset/labels"
        findings, table = (self._history.current(store_path(name)) for name in names)
        if "next" not in findings:
            raise PatchpoolError("These results are old. Run `patchpool upgrade` and `dvc repro`.")
        merge_lineage(self.lineage, findings.lineage, findings.path)
        if findings.attrs["labels"] != table.attrs["id"]:
            raise PatchpoolError("The last run did not finish. Run `dvc repro`.")
        return Outcome(findings, self.splits, table)


def leading_classifier(root: Path) -> str:
    """The one that commands use when none is named."""
    if not (results := read_metrics(root)):
        raise PatchpoolError("params.yaml has no entry under `classifiers`. Add one.")
    measured = {name: m for name, m in results.items() if m and "accuracy_high" in m}
    return leader(measured) if measured else list(results)[-1]
