"""Write the report, with exactly the classifiers that params.yaml has now."""

import shutil
from pathlib import Path

from patchpool.project.stage import Stage, store_path
from patchpool.report.page import render
from patchpool.store import Store
from patchpool.stored.images import Images
from patchpool.stored.splits import Splits


def main(stage: Stage) -> None:
    wanted = [name for name in stage.inputs.values() if name.startswith("findings/")]
    tidy([store_path(name) for name in wanted])
    findings: dict[str, dict[str, Store]] = {"classifiers": {}, "words": {}, "maps": {}}
    for name in wanted:
        _, kind, key = name.split("/")
        findings[kind][key] = stage.open(name)
    page = render(
        Images(stage.open("images")), stage.open("labels"), Splits(stage.open("split")), findings
    )
    (stage.results / "report.html").write_text(page, "utf-8", newline="\n")


def tidy(wanted: list[Path]) -> None:
    """Make the folder that this stage depends on hold the same for everyone.

    DVC neither removes the outputs of deleted entries, nor pulls the rest of a half-filled folder.
    """
    for stale in set(Path("data/findings").glob("*/*.zarr")) - set(wanted):
        shutil.rmtree(stale)
    if missing := [path for path in wanted if not path.exists()]:
        from patchpool.project.history import History

        History().check_out(missing)
