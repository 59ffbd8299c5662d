"""Passing files through a model: labels as a stream of CSV or JSON lines, or vectors."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO
from zipfile import ZipFile, is_zipfile

import numpy as np

from patchpool.datasets.files import images_under
from patchpool.datasets.names import printable
from patchpool.datasets.sources import load_image
from patchpool.datasets.spreadsheet import write_rows
from patchpool.engine.data import Data
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.model import Answer, Model
from patchpool.runtime import parallel
from patchpool.runtime.progress import track

HEADINGS = ("path", "label", "score", "status")


class Photos:
    """The photos at some places. Unreadable ones are passed over, and reported at the end."""

    def __init__(self, places: Sequence[Path]) -> None:
        if missing := [place for place in places if not place.exists()]:
            raise PatchpoolError(f"There is no file or folder {missing[0]}.")
        self._files = [f for p in places for f in (images_under(p) if p.is_dir() else [p])]
        if not self._files:
            raise PatchpoolError(f"There are no images in {', '.join(map(str, places))}.")
        self._problems: list[str] = []

    def through(
        self, model: Model, work: Callable[[Data], Iterable[Any]]
    ) -> Iterator[tuple[Path, Any]]:
        def batch(piece: slice) -> list[tuple[Path, Any]]:
            loaded = {}
            for at in range(piece.start, piece.stop):
                try:
                    loaded[at] = load_image(self._files[at], model.reading)
                except PatchpoolError as error:
                    self._problems.append(str(error))
            found = zip(loaded, work(Data.of(list(loaded.values()))), strict=True)
            return [(self._files[at], result) for at, result in found]

        batches = parallel.imap(batch, parallel.batches(len(self._files), model.batch_size))
        yield from track((one for some in batches for one in some), "photos", len(self._files))

    def report_problems(self) -> None:
        if problems := sorted(self._problems):
            unread = counted(len(problems), "file")
            raise PatchpoolError(f"{unread} could not be read:{bullets(problems, most=None)}")


def write_predictions(model: Model, photos: Photos, out: TextIO, top: int, as_json: bool) -> None:
    """Write the `top` classes of each photo. Only the first of those can be sure."""
    model.classifier  # noqa: B018 (It says so if there is none.)
    if not as_json:
        write_rows(out, [HEADINGS])
    answer: Answer
    for file, answer in photos.through(model, model.answer_loaded):
        chances, lesser = answer.probabilities, answer.status.replace("sure", "check")
        rows = [
            (
                str(file),
                model.classes[c],
                round(float(chances[c]), 4),
                lesser if n else answer.status,
            )
            for n, c in enumerate(np.argsort(-chances, kind="stable")[:top])
        ]
        if as_json:
            out.writelines(json.dumps(dict(zip(HEADINGS, row, strict=True))) + "\n" for row in rows)
        else:
            write_rows(out, rows)
        out.flush()


def write_vectors(model: Model, photos: Photos, file: Path) -> None:
    found = list(photos.through(model, model.embed_loaded))
    paths = np.array([printable(str(path)) for path, _ in found])
    with file.open("wb") as out:
        np.savez(out, paths=paths, vectors=np.array([vector for _, vector in found]))


def are_predictions(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(200).startswith((b"path,label,score", b'{"path": '))


def are_vectors(file: Path) -> bool:
    return is_zipfile(file) and ZipFile(file).namelist() == ["paths.npy", "vectors.npy"]
