"""Labelling files as a stream of CSV or JSON lines."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from patchpool.datasets.files import images_under
from patchpool.datasets.sources import load_image
from patchpool.engine.data import Data
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.model import Model
from patchpool.report.spreadsheet import write_rows
from patchpool.runtime import parallel

_HEADINGS = ("path", "label", "score")


def write_predictions(
    model: Model, places: Sequence[Path], out: TextIO, top: int, as_json: bool
) -> None:
    """Write the `top` classes of each image. Unreadable ones are reported after all the others."""
    if missing := [place for place in places if not place.exists()]:
        raise PatchpoolError(f"There is no file or folder {missing[0]}.")
    files = [
        file for place in places for file in (images_under(place) if place.is_dir() else [place])
    ]
    if not files:
        raise PatchpoolError(f"There are no images in {', '.join(map(str, places))}.")
    if not as_json:
        write_rows(out, [_HEADINGS])
    problems: list[str] = []
    for file, chances in _judge(model, files, problems):
        best = np.argsort(-chances, kind="stable")[:top]
        rows = [(str(file), model.classes[c], round(float(chances[c]), 4)) for c in best]
        if as_json:
            out.writelines(
                json.dumps(dict(zip(_HEADINGS, row, strict=True))) + "\n" for row in rows
            )
        else:
            write_rows(out, rows)
        out.flush()
    if problems:
        raise PatchpoolError(
            f"{counted(len(problems), 'file')} got no label:{bullets(sorted(problems), most=None)}"
        )


def _judge(
    model: Model, files: list[Path], problems: list[str]
) -> Iterator[tuple[Path, np.ndarray]]:
    def judge(piece: slice) -> list[tuple[Path, np.ndarray]]:
        loaded = []
        for file in files[piece]:
            try:
                loaded.append((file, load_image(file, model.reading)))
            except PatchpoolError as error:
                problems.append(str(error))
        good, images = zip(*loaded, strict=True) if loaded else ((), ())
        return list(
            zip(good, model.classifier.probabilities(model.encode(Data.of(images))), strict=True)
        )

    for batch in parallel.imap(judge, parallel.batches(len(files), 32)):
        yield from batch
