"""Check every image, and store the distinct pixels apart from the names and labels.

Only this stage reads the user's folder.
"""

import os
import shutil
from pathlib import Path

import numpy as np

from patchpool import parallel
from patchpool.datasets.benchmarks import BANNERS
from patchpool.datasets.find import find_images
from patchpool.datasets.intake import Accepted, changed, take_in
from patchpool.datasets.listing import bullets, printable, require_classes, snapshot
from patchpool.errors import PatchpoolError
from patchpool.project.stage import Stage
from patchpool.stored.ragged import cut_blocks, write_index


def main(stage: Stage) -> None:
    settings, root = stage.settings, Path(stage.settings.path)
    shutil.rmtree(stage.work)  # The folder may have changed since an interrupted run.
    stage.work.mkdir()
    before, entries = snapshot(root), find_images(settings)
    accepted, broken = take_in(
        entries, settings.max_side, BANNERS.get(settings.layout, 0), stage.work
    )
    causes = bullets([f"{file}: {cause}" for file, cause in broken.items()])
    if broken and not settings.skip_broken:
        raise PatchpoolError(
            f"{len(broken)} images cannot be used:{causes}\n"
            "Replace or remove them, or set `dataset.skip_broken: true`."
        )
    if broken:
        print(f"Skipping {len(broken)} images:{causes}")
    require_classes([image.entry for image in accepted], root)

    distinct = list({image.digest: image for image in sorted(accepted, key=by_content)}.values())
    write_images(stage, distinct)
    if differences := before ^ snapshot(root):
        raise changed(min(differences)[0])
    images = stage.seal(settings={"max_side": settings.max_side})

    def named(file: Path) -> str:
        return printable(Path(os.path.relpath(file, root)).as_posix())

    labels = stage.second_output("dataset/labels")
    labels.lineage = images.lineage
    position = {image.digest: index for index, image in enumerate(distinct)}
    labels.draft.put("image", np.array([position[image.digest] for image in accepted]))
    labels.draft.put("path", np.array([named(image.entry.file) for image in accepted]))
    for column in ("label", "part", "group"):
        labels.draft.put(column, np.array([getattr(image.entry, column) for image in accepted]))
    labels.seal(skipped={named(file): cause for file, cause in broken.items()})


def by_content(image: Accepted) -> tuple[bytes, bytes]:
    """Of two files with the same pixels, keep one that their names have no say in."""
    return image.digest, image.checksum


def write_images(stage: Stage, images: list[Accepted]) -> None:
    digests = [image.digest for image in images]
    blocks = cut_blocks(digests, 32)

    def write(block: int) -> list[int]:
        files = [image.content() for image in images[blocks[block] : blocks[block + 1]]]
        stage.draft.put(f"values/{block}", np.frombuffer(b"".join(files), np.uint8))
        return [len(file) for file in files]

    lengths = parallel.imap(write, range(len(blocks) - 1))
    write_index(stage.draft, blocks, (length for block in lengths for length in block))
    stage.draft.put("digests", np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 16))
