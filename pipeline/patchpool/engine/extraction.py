"""Filling a store of descriptors: new pixels are described, and known ones are copied."""

import json
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from tqdm import tqdm

from patchpool.engine.stage import Notes, Stage
from patchpool.engine.step import Extractor
from patchpool.errors import PatchpoolError
from patchpool.kernels.grids import View
from patchpool.runtime import parallel
from patchpool.storage.grids import Grids, arrays_of, finish, write_block
from patchpool.storage.images import Images
from patchpool.storage.ragged import cut_blocks
from patchpool.storage.store import Damaged, store_path
from patchpool.versioning.catalogue import stores_like
from patchpool.versioning.dvc import was_forced


def extract(stage: Stage, step: Extractor) -> None:
    """Describe every image that no store in DVC's cache or remote has, and seal the store."""
    images, draft = Images(stage.open("images")), stage.draft
    sources, known = _known(stage, step, images.digests)
    blocks = cut_blocks(images.digests, 2 ** int(np.clip(np.log2(128 / step.density), 2, 5)))
    print(f"{stage.address}: {(known[:, 0] < 0).sum()} of {len(images)} images are new")

    def write(block: int) -> Notes:
        members, described = np.arange(blocks[block], blocks[block + 1]), dict[int, list[View]]()
        for number, source in enumerate(sources):
            old = members[known[members, 0] == number]
            with suppress(Damaged):  # What a damaged store has lost is described again.
                described.update(zip(old, source.read(known[old, 1]), strict=True))
        if new := [image for image in members if image not in described]:
            described.update(zip(new, step.describe(list(images.read(new))), strict=True))
        return write_block(draft, f"values/{block}", [described[image] for image in members])

    forecast = _Forecast(stage, blocks, known[:, 0] < 0)
    finish(draft, blocks, stage.run(write, range(len(blocks) - 1), watch=forecast.update))
    draft.put("digests", np.frombuffer(b"".join(images.digests), np.uint8).reshape(-1, 16))
    stage.seal(**step.identity(), **step.about())


def _known(stage: Stage, step: Extractor, digests: list[bytes]) -> tuple[list[Grids], np.ndarray]:
    """Earlier stores, and for each image the store and position that has it, or -1."""
    sources, known = list[Grids](), np.full((len(digests), 2), -1)
    wanted = {digest: index for index, digest in enumerate(digests)}
    if was_forced(stage.caller):
        return sources, known
    for store, require in stores_like("digests/zarr.json", store_path(stage.name)):
        with suppress(Damaged):
            if _is_alike(store.attrs, step):
                require(["digests", "blocks"])
                held = enumerate(map(bytes, store.read("digests")))
                if useful := {digest: at for at, digest in held if digest in wanted}:
                    blocks = store.read("blocks").searchsorted(list(useful.values()), "right") - 1
                    require(arrays_of(blocks))
                    sources.append(Grids(store))
                for digest, position in useful.items():
                    known[wanted.pop(digest)] = len(sources) - 1, position
        if not wanted:
            break
    return sources, known


def _is_alike(attrs: Mapping[str, Any], step: Extractor) -> bool:
    """Keys that an earlier version did not have count with their defaults."""
    if attrs["section"] != step.section or attrs["settings"].keys() - asdict(step.settings).keys():
        return False
    both = step.Settings(**attrs["settings"]), step.settings
    then, now = (json.loads(json.dumps(asdict(settings))) for settings in both)
    return then == now and step.would_repeat(attrs)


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
