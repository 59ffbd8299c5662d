"""Which results no longer follow from the photos and parameters as they are now."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from patchpool.datasets.files import md5
from patchpool.photos.stamp import STAMP, current_stamp
from patchpool.project.params import dataset_settings
from patchpool.versioning.dvc import open_repo
from patchpool.versioning.git import refuse_conflicts


def out_of_date(root: Path, names: Sequence[str] | None = None) -> dict[str, list[str]]:
    """For each store, why `dvc repro --allow-missing` would make it again, if it would.

    DVC is asked once: about the stores `names`, such as `vectors/spm`, or else about all.
    """
    refuse_conflicts(root)
    with open_repo(root) as repo:
        graph = repo.index.graph
        stages = {getattr(stage, "name", None): stage for stage in graph}
        recorded = {out.fs_path: out.hash_info for stage in graph for out in stage.outs}

        @cache
        def causes(name: str) -> list[str]:
            stage = stages[name]
            before = [] if stage.frozen else graph.successors(stage)
            inherited = [c for other in before if other.cmd for c in causes(other.name)]
            return inherited or ([] if stage.always_changed else _own(root, stage, recorded))

        makers = {
            store[1]: stage.name
            for stage in graph
            for out in stage.outs
            if stage.cmd and (store := re.fullmatch(r"data/(.+)\.zarr", out.def_path))
        }
        wanted = [name for name in makers if names is None or name in names]
        return {name: list(dict.fromkeys(causes(makers[name]))) for name in wanted}


def _own(root: Path, stage: Any, recorded: dict[str, Any]) -> list[str]:
    if not all(out.hash_info for out in stage.outs):
        return [f"{stage.name} has not run yet"]
    causes = ["a step has a new revision"] * stage.changed_stage()
    for dep in [] if stage.frozen else stage.deps:
        if dep.def_path == STAMP.as_posix():
            if md5(current_stamp(dataset_settings(root).place, root)) != dep.hash_info.value:
                causes.append("the photos or their labels have changed")
        elif dep.fs_path in recorded:
            if recorded[dep.fs_path] != dep.hash_info or _is_altered(dep):
                causes.append(f"{dep.def_path} has changed since {stage.name} ran")
        elif hasattr(dep, "params"):
            causes += _changed_parameters(dep)
        elif _is_altered(dep):
            causes.append(f"{dep.def_path} has changed")
    altered = [out.def_path for out in stage.outs if _is_altered(out)]
    return causes or [f"{path} is not the version that dvc.lock names" for path in altered]


def _is_altered(file: Any) -> bool:
    """What was never downloaded is not out of date."""
    return file.exists and bool(file.workspace_status())


def _changed_parameters(dep: Any) -> list[str]:
    then, now, changed = dep.hash_info.value or {}, dep.read_params(), []
    for name in dep.params:
        old, new = then.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            keys = [
                key for key in old | new if (key in old, old.get(key)) != (key in new, new.get(key))
            ]
            changed += [f"{name}.{key}" for key in keys]
        elif old != new:
            changed.append(name)
    return [f"`{key}` has changed in params.yaml" for key in changed]
