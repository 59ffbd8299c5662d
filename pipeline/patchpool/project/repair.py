"""Removing damaged stores, from DVC's cache too: it trusts its files, and would restore them."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from patchpool.datasets.files import md5
from patchpool.photos.folder import PhotoFolder
from patchpool.photos.originals import Originals
from patchpool.project.params import load_params
from patchpool.storage.store import Damaged, Store
from patchpool.versioning.git import refuse_conflicts
from patchpool.versioning.history import History


def repair() -> Iterator[object]:
    """Check every store of the project. Yields what had to be removed."""
    refuse_conflicts(Path())
    load_params()  # Says so if this is no project.
    for lock in (Path(".dvc/tmp/rwlock"), Path("dvc.lock")):
        if lock.exists() and not _is_mapping(lock):
            lock.unlink()  # DVC was killed as it wrote this. Its run cache still knows the results.
            yield lock
    history, folder = History(), PhotoFolder()
    for name in Originals(Path()).evict_damaged(folder.listed()):
        yield f"copy of {name} in DVC's cache"
    for path in sorted(Path("data").glob("[!.]*/**/*.zarr")):
        if not _is_whole(path):
            shutil.rmtree(path)
            for version in history.versions(path):
                _evict_if_damaged(history, path, version)
            yield path


def _evict_if_damaged(history: History, path: Path, version: str) -> None:
    files = history.files(version)
    if all(file.exists() for file in files.values()) and not _is_whole(path, files):
        altered = [file for file in files.values() if md5(file) != history.key(file)]
        # With none altered, DVC recorded the store when it was already damaged.
        for file in altered or [history.object(version)]:
            file.unlink(missing_ok=True)


def _is_whole(path: Path, files: Mapping[str, Path] | None = None) -> bool:
    try:
        store = Store(path, files)
        for key in store.attrs["checksums"]:
            store.content(key)
    except Damaged:
        return False
    return True


def _is_mapping(file: Path) -> bool:
    """Whether a YAML or JSON file is whole. Merge conflicts are for its owner to mend."""
    try:
        return isinstance(YAML(typ="safe").load(file), dict)
    except YAMLError:
        return b"<<<<<<<" in file.read_bytes()
