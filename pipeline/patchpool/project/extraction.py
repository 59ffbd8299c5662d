"""Filling a store of descriptors: new pixels are described, and known ones are copied."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image
from ruamel.yaml import YAML
from tqdm import tqdm

from patchpool import parallel
from patchpool.errors import PatchpoolError
from patchpool.grids import View
from patchpool.project.dvc import was_forced
from patchpool.project.history import History
from patchpool.project.stage import Notes, Stage, store_path
from patchpool.store import Damaged
from patchpool.stored.grids import Grids, finish, write_block
from patchpool.stored.images import Images
from patchpool.stored.ragged import cut_blocks


class Extractor(Protocol):
    def __call__(self, images: Sequence[Image.Image]) -> list[list[View]]: ...

    @property
    def density(self) -> float: ...


def extract(stage: Stage, describe: Extractor, **attrs: Any) -> None:
    """Describe every image and seal the store. Only stores with the same `attrs` are reused."""
    images, draft = Images(stage.open("images")), stage.draft
    sources, known = _known(stage, images.digests, attrs)
    blocks = cut_blocks(images.digests, 2 ** int(np.clip(np.log2(128 / describe.density), 2, 5)))
    print(f"{stage.address}: {(known[:, 0] < 0).sum()} of {len(images)} images are new")

    def write(block: int) -> Notes:
        members, described = np.arange(blocks[block], blocks[block + 1]), dict[int, list[View]]()
        for number, source in enumerate(sources):
            old = members[known[members, 0] == number]
            with suppress(Damaged):  # What a damaged store has lost is described again.
                described.update(zip(old, source.read(known[old, 1]), strict=True))
        if new := [image for image in members if image not in described]:
            described.update(zip(new, describe(list(images.read(new))), strict=True))
        return write_block(draft, f"values/{block}", [described[image] for image in members])

    forecast = _Forecast(stage, blocks, known[:, 0] < 0)
    finish(draft, blocks, stage.run(write, range(len(blocks) - 1), watch=forecast.update))
    draft.put("digests", np.frombuffer(b"".join(images.digests), np.uint8).reshape(-1, 16))
    stage.seal(**attrs)


def _known(
    stage: Stage, digests: list[bytes], attrs: dict[str, Any]
) -> tuple[list[Grids], np.ndarray]:
    """Earlier stores, and for each image the store and position that has it, or -1."""
    sources: list[Grids] = []
    known = np.full((len(digests), 2), -1)
    if was_forced(stage.caller):
        return sources, known
    wanted = {digest: index for index, digest in enumerate(digests)}
    entry = YAML(typ="safe").load(Path("params.yaml"))[stage.section][stage.key]
    images = store_path(stage.inputs["images"])
    for store in History().earlier(store_path(stage.name), entry, whatever=images):
        if all(store.attrs.get(key) == value for key, value in attrs.items()):
            with suppress(Damaged):
                grids, held = Grids(store), store.read("digests")
                for position, digest in enumerate(map(bytes, held)):
                    if digest in wanted:
                        known[wanted.pop(digest)] = len(sources), position
                sources.append(grids)
        if not wanted:
            break
    return sources, known


class _Forecast:
    """Says what the rest will cost, from the first blocks, and stops if the disk cannot hold it."""

    def __init__(self, stage: Stage, blocks: np.ndarray, is_new: np.ndarray) -> None:
        self._stage, self._sizes = stage, np.diff(blocks)
        self._new = np.add.reduceat(is_new, blocks[:-1], dtype=int)
        self._finished: list[int] = []
        self._started, self._has_spoken = time.monotonic(), False

    def update(self, block: int) -> None:
        stage, finished, wave = self._stage, self._finished, parallel.spread_width()
        finished.append(block)
        if self._has_spoken or len(finished) % wave:
            return
        written = sum(stage.draft.size(f"values/{done}") for done in finished[-wave:])
        per_image = written / self._sizes[finished[-wave:]].sum()
        needed, free = (
            per_image * self._sizes[block + 1 :].sum(),
            shutil.disk_usage(stage.work).free,
        )
        if needed > free:
            raise PatchpoolError(
                f"{stage.address} needs about {_bytes(needed)} more, and the disk has "
                f"{_bytes(free)} free. Make room, or take fewer descriptors."
            )
        if len(finished) == wave:  # The first blocks include warming up, so they set no pace.
            self._started = time.monotonic()
        elif (seconds := time.monotonic() - self._started) > 1:
            pace = seconds / max(1, self._new[finished[wave:]].sum())
            remaining = tqdm.format_interval(pace * self._new[block + 1 :].sum())
            total = _bytes(per_image * self._sizes.sum())
            print(f"{stage.address}: expect about {remaining} more, and {total} on disk")
            self._has_spoken = True


def _bytes(count: float) -> str:
    return tqdm.format_sizeof(count, "B")
