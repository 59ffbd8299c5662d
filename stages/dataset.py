"""Check every image, and store the distinct pixels apart from the names and labels."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from patchpool.datasets.benchmarks import BANNERS
from patchpool.datasets.decode import Reading
from patchpool.datasets.find import find_images
from patchpool.datasets.listing import Place
from patchpool.datasets.names import printable
from patchpool.datasets.sources import measured
from patchpool.engine.stage import Stage
from patchpool.engine.step import Step
from patchpool.engine.values import Count
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.photos.stamp import STAMP, current_stamp, take_stock
from patchpool.runtime import parallel
from patchpool.storage.ragged import cut_blocks, write_index
from patchpool.versioning.history import History

if TYPE_CHECKING:  # It loads the compiler, which looking at the settings should not.
    from patchpool.datasets.intake import Accepted


@dataclass(kw_only=True, eq=False)
class PixelSettings:
    max_side: Annotated[int, Ge(32), Le(4096)] = 640
    levels: Sequence[float] | None = None
    bands: Sequence[Count] | None = None

    def __post_init__(self) -> None:
        if self.levels is not None and not (
            len(self.levels) == 2 and self.levels[0] < self.levels[1]
        ):
            raise ValueError("`levels` is the value of black, then of white, as in [0, 4095]")
        if self.bands is not None and len(self.bands) not in (1, 3):
            raise ValueError("`bands` is one band, or those for red, green and blue: [4, 3, 2]")

    @property
    def reading(self) -> Reading:
        return Reading(self.max_side, self.bands, self.levels)


@dataclass(kw_only=True, eq=False)
class Settings(PixelSettings):
    path: str
    labels: str | None = None
    columns: Mapping[Literal["path", "label", "split", "group"], str] = field(default_factory=dict)
    layout: Literal[
        "folders", "cub", "aircraft", "cars", "dogs", "caltech101", "caltech256", "scene15", "corel"
    ] = "folders"
    skip_broken: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path.lower().endswith((".csv", ".tsv", ".xlsx")):
            raise ValueError("`path` is the folder of the images. Name the table in `labels`")
        if self.path.lower().endswith(".zip"):
            raise ValueError(
                "`path` is a folder. Unpack the archive, or give it to `init --images`"
            )
        if self.labels and self.layout != "folders":
            raise ValueError(f"the layout {self.layout} brings its own labels: remove `labels`")

    @property
    def place(self) -> Place:
        return Place(self.path, self.labels, self.columns, self.layout)


class Dataset(Step):
    Settings = Settings
    writes, only_store, revision = "dataset", "images", 3
    dvc = {"deps": [STAMP.as_posix()], "outs": ["data/dataset/files.zarr"]}

    @classmethod
    def run(cls, stage: Stage) -> None:
        from patchpool.datasets.intake import changed, near_copies, take_in

        settings, root = stage.settings, Path(stage.settings.path)
        shutil.rmtree(stage.work)  # The folder may have changed since an interrupted run.
        stage.work.mkdir()
        if not root.exists():
            History().pull(root)
        stamp, listing = take_stock(settings.place, fetch=True), find_images(settings.place)
        for remark in listing.remarks():
            print(printable(remark))
        entries = listing.entries + listing.without_label
        reading = measured(settings.reading, [entry.file for entry in entries])
        for kind, (black, white) in reading.scales.items():
            print(f"In deep {kind} images, {black:g} is black and {white:g} is white.")
        accepted, broken = take_in(entries, reading, BANNERS.get(listing.layout, 0), stage.work)
        loses_labels = any(entry.file in broken for entry in listing.entries)
        _report_broken(broken, bool(accepted) and (settings.skip_broken or not loses_labels))

        # Of files with the same pixels, keep one by its content, so that names have no say.
        ordered = sorted(accepted, key=lambda image: (image.digest, image.checksum))
        images = list({image.digest: image for image in ordered}.values())
        _write_images(stage, images)
        copies = near_copies(images)
        if current_stamp(settings.place) != stamp:
            raise changed(root)
        files = stage.second_output("dataset/files")
        files.lineage = stage.seal(settings=asdict(reading)).lineage
        _write_files(files, accepted, copies, root)
        files.seal(
            settings={}, skipped={_named(file, root): cause for file, cause in broken.items()}
        )


def _report_broken(broken: dict[Path, str], may_skip: bool) -> None:
    causes = bullets([f"{file}: {cause}" for file, cause in broken.items()], most=None)
    if broken and not may_skip:
        raise PatchpoolError(
            f"{counted(len(broken), 'image')} cannot be used:{causes}\n"
            "Replace or remove them, or set `dataset.skip_broken: true`."
        )
    if broken:
        print(f"Skipping {counted(len(broken), 'image')}:{causes}")


def _write_files(stage: Stage, accepted: list["Accepted"], copies: np.ndarray, root: Path) -> None:
    images = np.unique([image.digest.hex() for image in accepted], return_inverse=True)[1]
    stage.draft.put("image", images)
    stage.draft.put("copy_of", copies[images])
    stage.draft.put("path", np.array([_named(image.entry.file, root) for image in accepted]))
    stage.draft.put("md5", np.array([image.md5 for image in accepted]))
    for column in ("label", "part", "group"):
        stage.draft.put(column, np.array([getattr(image.entry, column) for image in accepted]))


def _named(file: Path, root: Path) -> str:
    return printable(Path(os.path.relpath(file, root)).as_posix())


def _write_images(stage: Stage, images: list["Accepted"]) -> None:
    digests = [image.digest for image in images]
    blocks = cut_blocks(digests, 32)

    def write(block: int) -> list[int]:
        files = [image.content() for image in images[blocks[block] : blocks[block + 1]]]
        stage.draft.put(f"values/{block}", np.frombuffer(b"".join(files), np.uint8))
        return [len(file) for file in files]

    lengths = parallel.imap(write, range(len(blocks) - 1))
    write_index(stage.draft, blocks, (length for block in lengths for length in block))
    stage.draft.put("digests", np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 16))
