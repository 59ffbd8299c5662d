"""A folder for each class, with or without `train/` and `test/` above them."""

import logging
from pathlib import Path

from patchpool.datasets.listing import (
    Entry,
    children,
    clean,
    files_under,
    is_image,
    part_named,
    settle_parts,
)
from patchpool.errors import PatchpoolError

log = logging.getLogger(__name__)


def list_folders(root: Path) -> list[Entry]:
    folders = _subfolders(root)
    parts = [folder for folder in folders if part_named(folder.name) and _subfolders(folder)]
    if parts and all(part_named(folder.name) for folder in folders):
        for flat in set(folders) - set(parts):
            raise PatchpoolError(f"{flat} has no class folders. Sort its images, or move it away.")
    if len(parts) < min(2, len(folders)) or not parts:  # One of several may be a class of trains.
        return _classes(root, "")
    for stray in folders:
        if stray not in parts and any(map(is_image, files_under(stray))):
            raise PatchpoolError(
                f"{stray} holds images but lies beside {parts[0].name}/ and {parts[1].name}/, so "
                "it is neither a class nor a part of the split. Move it into one of them, or away."
            )
    entries = [entry for part in parts for entry in _classes(part, part_named(part.name) or "")]
    return settle_parts(entries)


def _subfolders(folder: Path) -> list[Path]:
    return [folder / child.name for child in children(folder) if child.is_dir()]


def _classes(root: Path, part: str) -> list[Entry]:
    loose = [c.name for c in children(root) if not c.is_dir() and is_image(root / c.name)]
    if loose:
        log.warning(
            "%d images, such as %s, lie directly in %s and so have no class. They are left out: "
            "move them into class folders to use them.",
            *(len(loose), loose[0], root),
        )
    entries = []
    for folder in _subfolders(root):
        files = list(files_under(folder, frozenset({root.resolve()})))
        images = [file for file in files if is_image(file)]
        if not files and part in ("", "train"):
            raise PatchpoolError(f"The class {folder} is empty. Add images, or remove the folder.")
        if not images:
            log.warning("%s holds no images, so it is no class. Add images to make it one.", folder)
        entries += [Entry(file, clean(folder.name), part) for file in images]
    return entries
