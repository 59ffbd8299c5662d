"""Check every image, and store the distinct pixels apart from the names and labels.

Only this stage reads the user's folder.
"""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np

from patchpool import parallel
from patchpool.datasets.benchmarks import BANNERS
from patchpool.datasets.decode import Reading
from patchpool.datasets.find import find_images
from patchpool.datasets.intake import Accepted, changed, near_copies, take_in
from patchpool.datasets.listing import require_classes
from patchpool.datasets.names import printable
from patchpool.datasets.sources import measured
from patchpool.errors import PatchpoolError, bullets
from patchpool.photos.stamp import current_stamp, take_stock
from patchpool.project.history import History
from patchpool.project.stage import Stage
from patchpool.stored.ragged import cut_blocks, write_index


def main(stage: Stage) -> None:
    settings, root = stage.settings, Path(stage.settings.path)
    shutil.rmtree(stage.work)  # The folder may have changed since an interrupted run.
    stage.work.mkdir()
    if not root.exists():
        History().pull(root)
    stamp, listing = take_stock(settings, fetch=True), find_images(settings)
    for remark in listing.remarks():
        print(printable(remark))
    reading = Reading(settings.max_side, settings.bands, settings.levels)
    reading = measured(reading, [entry.file for entry in listing.entries])
    for kind, (black, white) in reading.scales.items():
        print(
            f"In deep {kind} images, {black:g} is black and {white:g} white: see `dataset.levels`."
        )
    accepted, broken = take_in(listing.entries, reading, BANNERS.get(listing.layout, 0), stage.work)
    report_broken(broken, settings.skip_broken)
    require_classes([image.entry for image in accepted], root)

    # Of files with the same pixels, keep one by its content, so that names have no say.
    ordered = sorted(accepted, key=lambda image: (image.digest, image.checksum))
    images = list({image.digest: image for image in ordered}.values())
    write_images(stage, images)
    copies = near_copies(images)
    if current_stamp(settings) != stamp:
        raise changed(root)
    labels = stage.second_output("dataset/labels")
    labels.lineage = stage.seal(settings=asdict(reading)).lineage
    write_labels(labels, accepted, copies, root)
    labels.seal(skipped={named(file, root): cause for file, cause in broken.items()})


def report_broken(broken: dict[Path, str], may_skip: bool) -> None:
    causes = bullets([f"{file}: {cause}" for file, cause in broken.items()], most=None)
    if broken and not may_skip:
        raise PatchpoolError(
            f"{len(broken)} images cannot be used:{causes}\n"
            "Replace or remove them, or set `dataset.skip_broken: true`."
        )
    if broken:
        print(f"Skipping {len(broken)} images:{causes}")


def write_labels(stage: Stage, accepted: list[Accepted], copies: np.ndarray, root: Path) -> None:
    images = np.unique([image.digest.hex() for image in accepted], return_inverse=True)[1]
    stage.draft.put("image", images)
    stage.draft.put("copy_of", copies[images])
    stage.draft.put("path", np.array([named(image.entry.file, root) for image in accepted]))
    for column in ("label", "part", "group"):
        stage.draft.put(column, np.array([getattr(image.entry, column) for image in accepted]))


def named(file: Path, root: Path) -> str:
    return printable(Path(os.path.relpath(file, root)).as_posix())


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
