"""A list of labelled image files, and finding images among other files."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from patchpool.datasets.decode import FORMATS
from patchpool.errors import PatchpoolError

_IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif"),
    *(".avif", ".bmp", ".gif", ".ppm", ".pgm", ".jp2"),
}
_RAW_SUFFIXES = {".arw", ".cr2", ".dng", ".nef", ".orf", ".pef", ".rw2", ".thm"}
"""These would open, but only as their small previews."""
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_PARTS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Entry(NamedTuple):
    file: Path
    label: str
    part: str = ""
    """`train` or `test`, where the data set brings a split of its own."""
    group: str = ""


def printable(name: str) -> str:
    """A file's name, with any bytes that are no UTF-8 replaced."""
    return name.encode(errors="replace").decode()


def clean(text: str) -> str:
    """Text as it looks: accents composed, one kind of space, and none at either end."""
    return re.sub(r"[^\S\n]", " ", unicodedata.normalize("NFC", printable(text))).strip()


def part_named(name: str) -> str | None:
    return _PARTS.get(name.strip().lower())


def settle_parts(entries: list[Entry]) -> list[Entry]:
    """Validation images train where there are test images, and else they test."""
    parts = {entry.part for entry in entries}
    if len(parts) == 1:
        return [entry._replace(part="") for entry in entries]
    instead = "train" if "test" in parts else "test"
    return [e._replace(part=instead) if e.part == "validation" else e for e in entries]


def children(folder: Path) -> list[os.DirEntry[str]]:
    """What a person sees in `folder`, by name."""
    seen = [c for c in os.scandir(folder) if c.name[0] != "." and c.name.lower() not in _CLUTTER]
    return sorted(seen, key=lambda child: clean(child.name))


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Visible files at any depth. Links are followed, unless they lead back up."""
    if (real := folder.resolve()) not in above:
        for child in children(folder):
            if child.is_dir():
                yield from files_under(folder / child.name, above | {real})
            else:
                yield folder / child.name


def is_image(file: Path) -> bool:
    """Whether `file` is named like an image, and so ought to be one, or else opens as one."""
    suffix = file.suffix.lower()
    if suffix in _IMAGE_SUFFIXES | _RAW_SUFFIXES:
        return suffix in _IMAGE_SUFFIXES
    try:
        Image.open(file, formats=FORMATS).close()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False
    return True


def images_under(folder: Path) -> list[Path]:
    return [file for file in files_under(folder) if is_image(file)]


def snapshot(folder: Path) -> set[tuple[Path, int, int]]:
    """Each file with its size and time, to tell later whether any has changed."""
    files = files_under(folder) if folder.is_dir() else []
    return {(file, (stat := file.lstat()).st_size, stat.st_mtime_ns) for file in files}


def require_classes(entries: Sequence[Entry], source: Path) -> None:
    labels = sorted({entry.label for entry in entries})
    if len(labels) < 2:
        found = f"only the class {labels[0]!r}" if labels else "no labelled images"
        raise PatchpoolError(
            f"{source} has {found}. A classifier needs at least two classes: give each a folder "
            "of its own, or list the images and their labels in a CSV file."
        )


def bullets(lines: Sequence[object]) -> str:
    return "".join(f"\n  {line}" for line in lines)
