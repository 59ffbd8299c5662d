"""The files that a person sees in a folder, and which of them are images."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from patchpool.datasets.names import clean

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".jsonl")

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif"),
    *(".avif", ".bmp", ".gif", ".ppm", ".pgm", ".pnm", ".jp2", ".j2k"),
)
_RAW_SUFFIXES = {".arw", ".cr2", ".dng", ".nef", ".orf", ".pef", ".rw2", ".thm"}
"""These would open, but only as their small previews."""
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


def is_clutter(name: str) -> bool:
    """Hidden files, what file managers leave, and the lock file of an open workbook."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def children(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a person sees in `folder`, by name."""
    seen = [child for child in os.scandir(folder) if not is_clutter(child.name)]
    return sorted(seen, key=lambda child: (clean(child.name), child.name))


def walk(folder: str | Path, above: frozenset[str] = frozenset()) -> Iterator[os.DirEntry[str]]:
    """Visible files at any depth. Links are followed, unless they lead back up."""
    if (real := os.path.realpath(folder)) not in above:
        for child in children(folder):
            if child.is_dir():
                yield from walk(child.path, above | {real})
            else:
                yield child


def files_under(folder: Path) -> list[Path]:
    return [Path(file) for file in walk(folder)]


def images_under(folder: Path) -> list[Path]:
    return list(filter(is_image, files_under(folder)))


def md5(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return hashlib.md5(content, usedforsecurity=False).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def is_table(file: Path) -> bool:
    return file.suffix.lower() in TABLE_SUFFIXES


def is_image(file: Path) -> bool:
    """Whether `file` is named like an image, and so ought to be one, or else opens as one."""
    suffix = file.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in _RAW_SUFFIXES or not file.is_file():
        return suffix in IMAGE_SUFFIXES
    from patchpool.datasets.decode import opens

    return opens(file)
