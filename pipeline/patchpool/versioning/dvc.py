"""What we need of DVC's insides: its cache, its remote, and how it was started."""

import json
import logging
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from patchpool.errors import PatchpoolError
from patchpool.runtime import parallel
from patchpool.versioning.git import git


@contextmanager
def open_repo(root: Path) -> Iterator[Any]:
    """DVC's own view of a project. Its errors become ours."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with Repo(str(root), uninitialized=True) as repo:
            yield repo
    except DvcException as error:
        raise PatchpoolError(f"DVC says: {error}") from None


class Cache:
    """DVC's cache: files named by their MD5."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def path(self) -> Path:
        return Path(self._config["cache"].get("dir", self._root / ".dvc/cache")).absolute()

    @property
    def has_remote(self) -> bool:
        return bool(self._config["core"].get("remote"))

    def files(self, version: str) -> dict[str, Path]:
        """Where the cache keeps each file of a folder; empty if it does not know the folder."""
        listing = json.loads(self.object(version).read_bytes()) if self.has(version) else []
        return {file["relpath"]: self.object(file["md5"]) for file in listing}

    def object(self, key: str) -> Path:
        return Path(self._locate(key))

    def key(self, file: Path) -> str:
        return file.parent.name + file.name

    def has(self, key: str) -> bool:
        return os.path.exists(self._locate(key))  # noqa: PTH110 (Path is slow for 100,000.)

    def add(self, files: Mapping[str, Path]) -> None:
        """Copy files in. One whose MD5 is not its key is dropped."""
        if files:
            with open_repo(self._root) as repo:
                paths = [str(file.resolve()) for file in files.values()]
                repo.cache.local.add(paths, repo.fs, list(files), verify=True)

    def put(self, key: str, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, key)).write_bytes(content)
            self.add({key: file})

    def fetch(self, keys: Collection[str]) -> None:
        """Download those that are not here, if the remote has them."""
        if (keys := {key for key in keys if not self.has(key)}) and self.has_remote:
            from dvc_data.hashfile.hash_info import HashInfo

            with self._remote() as repo:
                repo.cloud.pull([HashInfo("md5", key) for key in keys])

    def peek_at_listings(self, length: int, but: Collection[str]) -> dict[str, bytes]:
        """The start of each folder's listing that is on the remote and not here."""
        with self._remote() as repo:
            remote = repo.cloud.get_remote_odb()
            keys = [key for key in remote.all() if key.endswith(".dir") and key not in but]
            keys = [key for key in keys if not self.has(key)]

            def peek(key: str) -> bytes:
                return remote.fs.fs.cat_file(remote.oid_to_path(key), start=0, end=length)

            return dict(zip(keys, parallel.imap(peek, keys), strict=True))

    @contextmanager
    def _remote(self) -> Iterator[Any]:
        with open_repo(self._root) as repo:
            try:
                yield repo
            except Exception as error:  # Each kind of remote raises its own kinds.
                raise PatchpoolError(f"DVC's remote cannot be read: {error}.") from None

    @cached_property
    def _config(self) -> Any:
        from dvc.config import Config

        return Config(str(self._root / ".dvc"))

    def _locate(self, key: str) -> str:
        return f"{self.path}/files/md5/{key[:2]}/{key[2:]}"


def repro_command(root: Path) -> list[str]:
    """`dvc repro`, which takes from the remote what teammates have computed."""
    options = ["--pull", "--allow-missing"] if Cache(root).has_remote else []
    return [sys.executable, "-m", "dvc", "repro", *options]


def set_remote(root: Path, address: str) -> None:
    """As `dvc remote add --default team ADDRESS` does."""
    from dvc.config import Config, ConfigError

    address = address if "://" in address else str(Path(address).expanduser().resolve())
    try:
        with Config(str(root / ".dvc")).edit() as config:
            config["remote"]["team"], config["core"]["remote"] = {"url": address}, "team"
    except ConfigError as error:
        raise PatchpoolError(f"DVC cannot use the remote {address}: {error}") from None


def link_workspace(root: Path) -> None:
    """Have DVC link stores to its cache, unless the project has a choice of its own."""
    from dvc.config import Config

    with Config(str(root / ".dvc")).edit() as config:
        if config["cache"].get("type") in (None, "reflink,hardlink,copy"):
            config["cache"]["type"] = "hardlink,reflink,copy"


def experiment_origin() -> Path | None:
    """If this is DVC's temporary copy of a project, the project."""
    origin = Path(os.environ.get("DVC_ROOT", ""))
    return origin if Path.cwd().is_relative_to(origin.resolve() / ".dvc/tmp") else None


def applied_experiment(root: Path) -> str:
    """Text that changes when `dvc exp apply` has put an experiment's files in place of ours."""
    return git(root, "for-each-ref", "refs/exps/apply").decode()


def was_forced(process: int) -> bool:
    """Whether the DVC command that is or started `process` was given `--force`.

    DVC does not tell its stages, so this reads its command line.
    """
    import psutil

    with suppress(psutil.Error):
        for one in (caller := psutil.Process(process), *caller.parents()[:1]):
            words = one.cmdline()
            if "dvc" in (Path(word).stem for word in words[:3]):
                return any(re.fullmatch(r"--force\S*|-[a-zA-Z]*f[a-zA-Z]*", word) for word in words)
    return False
