"""The papers' data sets, in the layouts and with the splits that they ship with."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from patchpool.datasets.files import images_under
from patchpool.datasets.listing import Entry
from patchpool.errors import PatchpoolError

BANNERS = {"aircraft": 20}
"""Rows at the bottom of each image that hold a copyright notice."""


def _locate(root: Path, name: str) -> Path:
    """The file or folder `name`, in `root` or in the folders that an archive unpacks to."""
    for depth in range(4):
        if found := sorted(root.glob("*/" * depth + name)):
            return found[0]
    raise PatchpoolError(
        f"{root} has no {name}. Point `dataset.path` at the unpacked data set, or correct "
        "`dataset.layout`."
    )


def _pairs(file: Path) -> list[list[str]]:
    return [line.split(maxsplit=1) for line in file.read_text("utf-8").splitlines() if line.strip()]


def _matlab(file: Path, name: str) -> Any:
    from scipy.io import loadmat

    return loadmat(file, squeeze_me=True)[name]


def _cub(root: Path) -> list[Entry]:
    root = _locate(root, "train_test_split.txt").parent
    trains = dict(_pairs(root / "train_test_split.txt"))
    return [
        Entry(root / "images" / path, path.split("/")[0], "train" if trains[key] == "1" else "test")
        for key, path in _pairs(_locate(root, "images.txt"))
    ]


def _aircraft(root: Path) -> list[Entry]:
    lists = {
        "train": _locate(root, "images_variant_trainval.txt"),
        "test": _locate(root, "images_variant_test.txt"),
    }
    return [
        Entry(file.parent / "images" / f"{key}.jpg", variant.strip(), part)
        for part, file in lists.items()
        for key, variant in _pairs(file)
    ]


def _cars(root: Path) -> list[Entry]:
    meta = _locate(root, "cars_meta.mat")
    names = _matlab(meta, "class_names")
    lists = {"train": "cars_train_annos.mat", "test": "cars_test_annos_withlabels.mat"}
    return [
        Entry(meta.parents[1] / f"cars_{part}" / car["fname"], names[car["class"] - 1], part)
        for part, name in lists.items()
        for car in _matlab(_locate(root, name), "annotations")
    ]


def _dogs(root: Path) -> list[Entry]:
    images = _locate(root, "Images")
    return [
        Entry(images / path, path.split("/")[0].partition("-")[2], part)
        for part in ("train", "test")
        for path in _matlab(_locate(root, f"{part}_list.mat"), "file_list")
    ]


def _caltech(root: Path, a_class: str) -> list[Entry]:
    files = sorted(_locate(root, a_class).parent.glob("*/[!.]*.jpg"))
    return [Entry(file, file.parent.name) for file in files]


def _corel(root: Path) -> list[Entry]:
    """Wang's 1,000 images, numbered class by class."""
    names = "africa beach buildings buses dinosaurs elephants flowers horses mountains food".split()  # noqa: SIM905
    files = images_under(_locate(root, "0.jpg").parent)
    numbers = {str(number) for number in range(1000)}
    return [Entry(file, names[int(file.stem) // 100]) for file in files if file.stem in numbers]


LAYOUTS: dict[str, Callable[[Path], list[Entry]]] = {
    "cub": _cub,
    "aircraft": _aircraft,
    "cars": _cars,
    "dogs": _dogs,
    "caltech101": lambda root: _caltech(root, "BACKGROUND_Google"),
    "caltech256": lambda root: _caltech(root, "001.ak47"),
    "corel": _corel,
}
"""Scene-15 is not among them: it comes as class folders."""

_MARKS = {
    "cub": {"train_test_split.txt", "images.txt"},
    "aircraft": {"images_variant_trainval.txt"},
    "cars": {"cars_meta.mat"},
    "dogs": {"train_list.mat", "test_list.mat"},
    "caltech101": {"BACKGROUND_Google", "Faces_easy"},
    "caltech256": {"001.ak47", "257.clutter"},
}


def recognise(root: Path, files: Sequence[Path]) -> str:
    """The layout whose own lists or folders are among `files`, or else `folders`."""
    seen = {step for file in files for step in file.parts[len(root.parts) :][:5]}
    if seen & {"train", "test"}:  # Somebody has sorted it into a split of their own.
        return "folders"
    return next((layout for layout, marks in _MARKS.items() if marks <= seen), "folders")
