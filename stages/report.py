"""Write the report, with exactly the classifiers that params.yaml has now, and sum it up."""

import shutil
from collections import defaultdict
from pathlib import Path

from patchpool.engine.stage import Stage
from patchpool.engine.step import FIXED, Step
from patchpool.errors import PatchpoolError
from patchpool.storage.images import Images
from patchpool.storage.splits import Splits
from patchpool.storage.store import Store, store_path
from patchpool.versioning.history import History


class Report(Step):
    reads, revision = ("images", "labels", "split"), 3
    dvc = {
        "params": ["classifiers", "dataset.path"],
        "deps": ["data/findings"],
        "outs": ["results/report.html"],
    }

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.report.advice import in_words
        from patchpool.report.outcome import Outcome
        from patchpool.report.page import render

        wanted = [(e.kind.section, e.key) for e in stage.entries if "findings" in e.kind.offers]
        _tidy([store_path(f"findings/{section}/{key}") for section, key in wanted])
        findings = defaultdict[str, dict[str, Store]](dict)
        for section, key in wanted:
            findings[section][key] = stage.open(f"findings/{section}/{key}")
        if not findings["classifiers"]:
            raise PatchpoolError("The report needs an entry under `classifiers` in params.yaml.")
        splits, table = Splits(stage.open("split")), stage.open("labels")
        outcomes = {n: Outcome(own, splits, table) for n, own in findings["classifiers"].items()}
        folder = next(e.settings.path for e in stage.entries if e.name == FIXED["images"])
        page = render(Images(stage.open("images")), folder, outcomes, findings)
        (stage.results / "report.html").write_text(page, "utf-8", newline="\n")
        for table_to_fill in Path("results").glob("*/next.csv"):
            _make_editable(table_to_fill)
        lines = in_words({name: outcome.metrics for name, outcome in outcomes.items()})
        print("", *lines[:-1], "The report is results/report.html.", lines[-1], "", sep="\n")


def _make_editable(file: Path) -> None:
    """DVC has made it a read-only link to its cache."""
    content = file.read_bytes()
    file.unlink()
    file.write_bytes(content)


def _tidy(wanted: list[Path]) -> None:
    """Make the folder that this stage depends on hold the same for everyone.

    DVC neither removes the outputs of deleted entries, nor pulls the rest of a half-filled folder.
    """
    for stale in set(Path("data/findings").glob("*/*.zarr")) - set(wanted):
        shutil.rmtree(stale)
    if missing := [path for path in wanted if not path.exists()]:
        History().check_out(missing)
