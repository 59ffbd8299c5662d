"""Finding a project's photos that are like a given one."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from patchpool.datasets.decode import Reading
from patchpool.datasets.files import md5
from patchpool.datasets.finder import Finder
from patchpool.datasets.sources import Source, as_list, load_image
from patchpool.engine import graph as graphs
from patchpool.engine.data import Data
from patchpool.errors import PatchpoolError
from patchpool.kernels.embedding import LENGTH, Embedding
from patchpool.kernels.float16 import narrow, widen
from patchpool.photos.inventory import write_whole
from patchpool.project.finished import Finished
from patchpool.runtime import parallel
from patchpool.runtime.progress import track
from patchpool.storage.labels import Unlabelled
from patchpool.storage.store import checksum

_FOLDER = Path("data/.similar")
_SAMPLE = 1500  # Images that the axes are learned from.


class Match(NamedTuple):
    path: str
    similarity: float
    """A cosine: 1 for the same photo, and about 0 for an unrelated one."""
    label: str
    """The one that a person gave, or blank."""


class Index:
    """A code for every photo, from a classifier's vectors before any fusion or selection.

    It is made when it is first needed, and kept until those vectors change.
    """

    def __init__(self, project: Finished) -> None:
        self._project, self._parts = project, list(_plain_vectors(project, project.name))
        table = project.stored.store("dataset/labels")
        others = Unlabelled.read(table).sortable()
        self._images = np.concatenate([project.splits.images, others.image])
        self.paths: list[str] = table.read("path").tolist() + others.path.tolist()
        self._labels = table.read("label").tolist() + [""] * len(others.path)
        md5s = table.read("md5").tolist() + others.md5.tolist() if "md5" in table else []
        self._by_md5 = dict(zip(md5s, self._images.tolist(), strict=False))
        self._by_path = dict(zip(self.paths, self._images.tolist(), strict=True))
        arrays = self._load()
        self._embedding = Embedding(widen(arrays["axes"]), arrays["origin"])
        self._codes = widen(arrays["codes"])

    def like(self, photo: Source, count: int) -> list[Match]:
        """`photo` is any image, or a path as in the project's tables. It is no match itself."""
        own = self._stored_image(photo)
        code = self._code(photo) if own is None else self._codes[own]
        cosines = (self._codes @ code)[self._images]
        others = np.flatnonzero(self._images != own)
        return [
            Match(self.paths[at], round(min(float(cosines[at]), 1), 4), self._labels[at])
            for at in others[np.argsort(-cosines[others], kind="stable")[:count]]
        ]

    def codes(self) -> np.ndarray:
        """(paths, length)"""
        return self._codes[self._images]

    def _stored_image(self, photo: Source) -> int | None:
        if not isinstance(photo, str | os.PathLike):
            return None
        if (file := Path(photo)).as_posix() in self._by_path and not file.is_file():
            return self._by_path[file.as_posix()]
        if file.is_file():
            return self._by_md5.get(md5(file))
        found = Finder(Path(), map(Path, self.paths)).candidates(str(photo), Path("table"))
        if len(found) != 1:
            cause = f"could be {found[0]} or {found[1]}" if found else "is no file or photo here"
            raise PatchpoolError(f"{photo} {cause}. Give the path of an image.")
        return self._by_path[found[0].as_posix()]

    def _code(self, photo: Source) -> np.ndarray:
        reading = Reading.stored(self._project.lineage[graphs.IMAGES]["settings"])
        graph = dict[str, graphs.Node]()
        for name in self._parts:
            graph |= graphs.gather(name, self._project.stored.node)
        given = {graphs.IMAGES: Data.of([load_image(as_list([photo])[0], reading)])}
        for name in (name for name, node in graph.items() if node.step.gives_data()):
            given[name] = Data.of(list(graphs.run(graph, given, name)))
        return widen(self._embedding.codes([given[n].stack()[:, 0] for n in self._parts]))[0]

    def _load(self) -> dict[str, np.ndarray]:
        ids = [self._project.lineage[name]["id"] for name in self._parts]
        folder = self._project.root / _FOLDER / self._project.name.partition("/")[2]
        file = folder / f"{checksum(repr((LENGTH, _SAMPLE, ids)).encode())}.safetensors"
        with suppress(OSError, SafetensorError):
            return load_file(file)
        arrays = build_index(list(map(self._project.stored.value, self._parts)))
        with suppress(OSError):  # A project that is only read makes it anew each time.
            for earlier in folder.glob("*"):
                earlier.unlink()
            write_whole(file, save(arrays))
        return arrays


def build_index(parts: list[Data]) -> dict[str, np.ndarray]:
    embedding = Embedding.fit([part[:_SAMPLE].stack()[:, 0] for part in parts])
    pieces = parallel.pieces(len(parts[0]), 256)
    codes = parallel.imap(
        lambda some: embedding.codes([p[some].stack()[:, 0] for p in parts]), pieces
    )
    return {
        "axes": narrow(embedding.axes),
        "origin": embedding.origin,
        "codes": np.concatenate(list(track(codes, "indexing", len(pieces)))),
    }


def _plain_vectors(project: Finished, name: str) -> Iterator[str]:
    """The first vectors on the way to `name`: those that are made from descriptors or codes."""
    sources = [s for s in project.lineage[name]["inputs"].values() if s.startswith("vectors/")]
    for source in dict.fromkeys(sources):
        yield from _plain_vectors(project, source)
    if not sources:
        yield name
