"""Write the report, with exactly the classifiers that params.yaml has now."""

import shutil
from collections import defaultdict
from pathlib import Path

from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.storage.images import Images
from patchpool.storage.splits import Splits
from patchpool.storage.store import Store, store_path
from patchpool.versioning.history import History


class Report(Step):
    reads, revision = ("images", "labels", "split"), 2
    dvc = {"params": ["classifiers"], "deps": ["data/findings"], "outs": ["results/report.html"]}

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.report.page import render

        wanted = [(e.kind.section, e.key) for e in stage.entries if "findings" in e.kind.offers]
        _tidy([store_path(f"findings/{section}/{key}") for section, key in wanted])
        findings = defaultdict[str, dict[str, Store]](dict)
        for section, key in wanted:
            findings[section][key] = stage.open(f"findings/{section}/{key}")
        images, splits = Images(stage.open("images")), Splits(stage.open("split"))
        page = render(images, stage.open("labels"), splits, findings)
        (stage.results / "report.html").write_text(page, "utf-8", newline="\n")


def _tidy(wanted: list[Path]) -> None:
    """Make the folder that this stage depends on hold the same for everyone.

    DVC neither removes the outputs of deleted entries, nor pulls the rest of a half-filled folder.
    """
    for stale in set(Path("data/findings").glob("*/*.zarr")) - set(wanted):
        shutil.rmtree(stale)
    if missing := [path for path in wanted if not path.exists()]:
        History().check_out(missing)
