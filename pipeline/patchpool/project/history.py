"""Stores that DVC holds in its cache or remote, opened where they lie, without a checkout."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from patchpool.errors import PatchpoolError
from patchpool.photos import inventory
from patchpool.project.dvc import Cache
from patchpool.store import Damaged, Store

Record = dict[str, Any]
"""What DVC notes of one run of a stage: its `deps`, `params` and `outs`."""


class History:
    def __init__(self, root: Path = Path()) -> None:
        self._root, self._cache = root, Cache(root)
        self.object = self._cache.object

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
        for record in self._locked(path):
            if store := self._open(path, record, may_fetch=True):
                return store
        raise PatchpoolError(
            f"{path} is not here. Make it with `dvc repro`, or fetch it with `dvc pull {path}`."
        )

    def check_out(self, paths: Sequence[Path]) -> None:
        """Copy small stores that `dvc.lock` names into the workspace."""
        for path in paths:
            self.current(path)  # Fetches it, or explains.
            for key, file in self.files(output(self._locked(path)[0], path)).items():
                (self._root / path / key).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, self._root / path / key)

    def earlier(self, path: Path, entry: Any, whatever: Path) -> Iterator[Store]:
        """Versions of `path` made with the parameters `entry` from today's code and inputs,
        apart from the input `whatever`."""
        seen = set()
        for may_fetch, records in ((True, self._locked(path)), (False, self._runs(path))):
            for record in records:
                others = [dep for dep in record["deps"] if dep["path"] != whatever.as_posix()]
                is_alike = list(record["params"]["params.yaml"].values()) == [entry] and all(
                    md5(self._root / dep["path"]) == dep["md5"] for dep in others
                )
                if is_alike and (version := output(record, path)) not in seen:
                    seen.add(version)
                    with suppress(Damaged):
                        yield from filter(None, [self._open(path, record, may_fetch)])

    def versions(self, path: Path) -> set[str]:
        """The hashes of every version of `path` that DVC has a record of."""
        return {output(record, path) for record in (*self._locked(path), *self._runs(path))}

    def files(self, version: str) -> dict[str, Path]:
        """Where the cache keeps each file of a folder; empty if it does not know the folder."""
        if not self.object(version).exists():
            return {}
        listing = json.loads(self.object(version).read_bytes())
        return {file["relpath"]: self.object(file["md5"]) for file in listing}

    def _locked(self, path: Path) -> list[Record]:
        lock = self._root / "dvc.lock"
        stages = YAML(typ="safe").load(lock)["stages"] if lock.exists() else {}
        return [record for record in stages.values() if output(record, path)]

    def _runs(self, path: Path) -> Iterator[Record]:
        """The run cache's records, newest first."""
        runs = [run for run in self._cache.path.glob("runs/*/*/*") if not run.suffix]
        for run in sorted(runs, key=lambda run: run.stat().st_mtime, reverse=True):
            text = run.read_text("utf-8")
            if path.as_posix() in text.partition("\nouts:")[2]:
                yield YAML(typ="safe").load(text)

    def _open(self, path: Path, record: Record, may_fetch: bool) -> Store | None:
        files = self.files(output(record, path))
        if files and all(file.exists() for file in files.values()):
            return Store(self._root / path, files)
        if may_fetch and self._cache.has_remote:
            command = [sys.executable, "-m", "dvc", "fetch", "--quiet", path.as_posix()]
            subprocess.run(command, cwd=self._root, check=False)
            return self._open(path, record, may_fetch=False)
        return None


def output(record: Record, path: Path) -> str:
    """The hash that `record` gives its output `path`; empty if it has no such output."""
    outs = record.get("outs", [])
    return next((out.get("md5", "") for out in outs if out["path"] == path.as_posix()), "")


def md5(file: Path) -> str | None:
    return inventory.md5(file) if file.is_file() else None
