"""Zarr 3 stores that are either whole or refused.

A store is written as a `Draft`, then sealed: its root attributes get the format version and a
checksum of every file. `Store` verifies each file it reads, because Zarr itself reads a missing
chunk as zeros. Stores hold no time or absolute path, so equal inputs give equal bytes.
"""

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import xxhash
from numpy.typing import DTypeLike

from patchpool.errors import PatchpoolError

FORMAT = 2
Lineage = dict[str, dict[str, Any]]
_ROOT = "zarr.json"


class Damaged(PatchpoolError):
    """A store has lost or changed a file since it was sealed."""


def store_path(name: str) -> Path:
    return Path("data", f"{name}.zarr")


def checksum(content: bytes | memoryview) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def _identify(attrs: Mapping[str, Any]) -> str:
    content = {key: value for key, value in attrs.items() if key != "id"}
    return checksum(json.dumps(content, sort_keys=True).encode())


class Store:
    """A sealed store, read-only. `files` says where its files lie, if not under `path`."""

    def __init__(self, path: Path, files: Mapping[str, Path] | None = None) -> None:
        self.path = path.absolute()
        self._files = files
        try:
            self.attrs: dict[str, Any] = json.loads(self._locate(_ROOT).read_bytes())["attributes"]
        except (FileNotFoundError, ValueError, KeyError):
            raise self._damaged(f"{_ROOT} is missing or unreadable") from None
        if self.attrs.get("format", 0) > FORMAT:
            raise PatchpoolError(
                f"{path} has format {self.attrs['format']} and this patchpool reads up to "
                f"{FORMAT}: upgrade patchpool."
            )
        if self.attrs.get("id") != _identify(self.attrs):
            raise self._damaged(f"{_ROOT} was altered")

    @property
    def lineage(self) -> Lineage:
        """The attributes of this store and of every store that it was made from, by name."""
        own = {k: v for k, v in self.attrs.items() if k not in ("made_from", "checksums")}
        return {**self.attrs["made_from"], self.attrs["name"]: own}

    def __contains__(self, name: str) -> bool:
        return f"{name}/{_ROOT}" in self.attrs["checksums"]

    def array(self, name: str) -> Any:
        """A lazy Zarr array."""
        return _arrays().open_to_read(self.content, name)

    def read(self, name: str, selection: Any = ...) -> np.ndarray:
        return np.asarray(self.array(name)[selection])

    def content(self, key: str) -> bytes:
        """The verified bytes of one file."""
        try:
            content = self._locate(key).read_bytes()
        except (FileNotFoundError, KeyError):
            raise self._damaged(f"{key} is missing") from None
        if checksum(content) != self.attrs["checksums"].get(key):
            raise self._damaged(f"{key} is truncated or altered")
        return content

    def _locate(self, key: str) -> Path:
        return self.path / key if self._files is None else self._files[key]

    def _damaged(self, cause: str) -> Damaged:
        return Damaged(
            f"The store {self.path} is not whole: {cause}. Run `patchpool repair` to remove it, "
            "then `dvc pull` to fetch it again or `dvc repro` to rebuild it."
        )


def merge_lineage(known: Lineage, new: Lineage, source: object) -> Lineage:
    """Both lineages as one. Refuses `source`, which brings `new`, if they disagree."""
    for name in known.keys() & new.keys():
        if known[name]["id"] != new[name]["id"]:
            raise PatchpoolError(
                f"{source} does not belong with the other inputs: they come from different "
                f"versions of {name}. Run `dvc repro` to bring them up to date."
            )
    return known | new


class Draft:
    """A store being written. Any number of workers may write, each to chunks of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def create(
        self, name: str, shape: Sequence[int], dtype: DTypeLike, chunks: Sequence[int]
    ) -> Any:
        """Declare an array. Chunks that an interrupted run already wrote are kept."""
        if name in self:
            return self._open(name)
        return _arrays().create(self.path / name, shape, dtype, chunks)

    def write(self, name: str, selection: Any, values: np.ndarray) -> None:
        """Fill whole chunks of a declared array."""
        self._open(name)[selection] = values

    def put(self, name: str, values: np.ndarray) -> None:
        """Write an array as one chunk."""
        self.create(name, values.shape, values.dtype, values.shape)[...] = values

    def __contains__(self, name: str) -> bool:
        return (self.path / name / _ROOT).exists()

    def read(self, name: str, selection: Any = ...) -> np.ndarray:
        return np.asarray(self._open(name)[selection])

    def size(self, name: str) -> int:
        """The bytes that an array takes on disk."""
        return sum(file.stat().st_size for file in (self.path / name).iterdir())

    def seal(self, destination: Path, attrs: Mapping[str, Any]) -> None:
        """Record the checksums and move the store into place in one step."""
        self.path.mkdir(parents=True, exist_ok=True)
        for leftover in list(self.path.rglob("*.partial")):
            leftover.unlink()
        for folder in self.path.rglob("*/"):
            if not (folder / _ROOT).exists():
                _arrays().create_group(folder)
        keys = sorted(
            file.relative_to(self.path).as_posix()
            for file in self.path.rglob("*")
            if file.is_file()
        )
        checksums = {key: checksum((self.path / key).read_bytes()) for key in keys if key != _ROOT}
        sealed = {"format": FORMAT, **attrs, "checksums": checksums}
        (self.path / _ROOT).unlink(missing_ok=True)
        _arrays().create_group(self.path, attributes={"id": _identify(sealed), **sealed})
        destination.parent.mkdir(parents=True, exist_ok=True)
        self.path.rename(destination)

    def _open(self, name: str) -> Any:
        return _arrays().open_to_write(self.path / name)


def _arrays() -> ModuleType:
    return import_module("patchpool.storage.arrays")
