"""Stores that DVC holds in its cache or remote, opened where they lie, without a checkout."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from patchpool.datasets.files import md5
from patchpool.errors import PatchpoolError
from patchpool.storage.store import Store
from patchpool.versioning.dvc import Cache, open_repo

_LISTS = "next.csv", "suspects.csv", "unlabelled.csv"
_OURS = ".zarr", ".safetensors", "report.html", "predictions.csv", *_LISTS

Record = dict[str, Any]
"""What DVC notes of one run of a stage: its `deps`, `params` and `outs`."""


class History:
    def __init__(self, root: Path = Path()) -> None:
        self._root, self._cache = root, Cache(root)
        self.object, self.key, self.files = self._cache.object, self._cache.key, self._cache.files

    def pull(self, folder: Path) -> None:
        """Check out the output that is or holds `folder`, if there is one."""
        for path in (folder, *folder.parents):
            if self._locked(path):
                command = [sys.executable, "-m", "dvc", "pull", "--quiet", path.as_posix()]
                subprocess.run(command, cwd=self._root, check=False)

    def current(self, path: Path) -> Store:
        """The store at `path`, or if it was never checked out, the one that `dvc.lock` names."""
        if (self._root / path).exists():
            return Store(self._root / path)
        for version in self.locked_versions(path):
            self._cache.fetch([version])
            self._cache.fetch(list(map(self._cache.key, self.files(version).values())))
            if self._is_here(version):
                return Store(self._root / path, self.files(version))
        raise PatchpoolError(
            f"{path} is not here. Make it with `dvc repro`, or fetch it with `dvc pull {path}`."
        )

    def check_out(self, paths: Sequence[Path]) -> None:
        """Copy small stores that `dvc.lock` names into the workspace."""
        for path in paths:
            self.current(path)  # Fetches it, or explains.
            for key, file in self.files(self.locked_versions(path)[0]).items():
                (self._root / path / key).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, self._root / path / key)

    def drop_superseded(self) -> None:
        """Remove outputs that `dvc.lock` has replaced with versions that are not here yet.

        `dvc repro --allow-missing` would take the new version as given, and read the old one.
        """
        outs = (out for record in self._records for out in record.get("outs", []))
        present = (
            o for o in outs if o["path"].endswith(_OURS) and (self._root / o["path"]).exists()
        )
        paths = {out["path"] for out in present if not self._is_here(out.get("md5", "none"))}
        if paths:
            with open_repo(self._root) as repo:
                for out in repo.index.outs:
                    if out.def_path in paths and out.changed_checksum():
                        out.remove()

    def edited_lists(self) -> Iterator[Path]:
        """The lists in `results/` that no run has left as they are now.

        Each was a link to DVC's cache, so the cache's copy goes if it was edited with it.
        """
        for out in (out for record in self._records for out in record.get("outs", [])):
            if out["path"].endswith(_LISTS) and (file := self._root / out["path"]).exists():
                key = md5(file)
                if key != out["md5"] and not self._cache.has(key):
                    if self._cache.has(out["md5"]) and file.samefile(self.object(out["md5"])):
                        self.object(out["md5"]).unlink()
                    yield file

    def locked_versions(self, path: Path) -> list[str]:
        return [output(record, path) for record in self._locked(path)]

    def versions(self, path: Path) -> set[str]:
        """The hashes of every version of `path` that DVC has a record of."""
        return {output(record, path) for record in (*self._locked(path), *self._runs(path))}

    def _locked(self, path: Path) -> list[Record]:
        return [record for record in self._records if output(record, path)]

    @cached_property
    def _records(self) -> list[Record]:
        lock = self._root / "dvc.lock"
        return list(YAML(typ="safe").load(lock)["stages"].values()) if lock.exists() else []

    def _runs(self, path: Path) -> Iterator[Record]:
        """The run cache's records."""
        for run in (run for run in self._cache.path.glob("runs/*/*/*") if not run.suffix):
            text = run.read_text("utf-8")
            if path.as_posix() in text.partition("\nouts:")[2]:
                yield YAML(typ="safe").load(text)

    def _is_here(self, version: str) -> bool:
        files = self.files(version).values() if version.endswith(".dir") else ()
        return self._cache.has(version) and all(file.exists() for file in files)


def output(record: Record, path: Path) -> str:
    """The hash that `record` gives its output `path`; empty if it has no such output."""
    outs = record.get("outs", [])
    return next((out.get("md5", "") for out in outs if out["path"] == path.as_posix()), "")
