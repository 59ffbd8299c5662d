"""One small file that changes whenever a photo or a label does, for DVC to depend on.

DVC cannot watch the folder itself: it does not look behind links or at what `.dvcignore` names,
and with `--allow-missing` it takes part of a folder for the whole.
"""

import json
import os
from pathlib import Path

from patchpool.datasets.files import md5
from patchpool.datasets.listing import Place
from patchpool.datasets.names import printable
from patchpool.errors import PatchpoolError
from patchpool.photos.folder import IMAGES, PhotoFolder, holds
from patchpool.photos.inventory import Inventory, Seen, hashes, scan, to_text, write_whole
from patchpool.versioning.dvc import experiment_origin

STAMP = Path("data/dataset/photos.stamp")
_MEMORY = Path("data/.elsewhere.json")


def current_stamp(place: Place, root: Path = Path()) -> bytes:
    """What the stamp should say now. Changes nothing."""
    if holds(root, place.path):
        return _stamp(PhotoFolder(root).plan().wanted, place, root)
    found = _elsewhere(place, root)
    return _stamp(None if found is None else hashes(found), place, root)


def current_md5s(place: Place, root: Path = Path()) -> Inventory:
    """The MD5 of each file, by its path as the project's tables have it. Changes nothing."""
    if holds(root, place.path):
        inner = Path(os.path.relpath(root / place.path, root / IMAGES)).as_posix() + "/"
        found = {n.removeprefix(inner): key for n, key in PhotoFolder(root).plan().wanted.items()}
    else:
        found = hashes(_elsewhere(place, root) or {})
    return {printable(name): key for name, key in found.items()}


def take_stock(place: Place, fetch: bool, root: Path = Path()) -> bytes:
    """Bring the project's own folder in step, or look through another, and write the stamp."""
    inventory: Inventory | None = None
    if not holds(root, place.path):
        if (found := _elsewhere(place, root)) is not None:
            write_whole(root / _MEMORY, json.dumps(found).encode())
            inventory = hashes(found)
    elif not fetch and (origin := experiment_origin()):
        inventory = PhotoFolder(root).follow(PhotoFolder(origin))
    else:
        inventory = PhotoFolder(root).sync(fetch)
    write_whole(root / STAMP, stamp := _stamp(inventory, place, root))
    return stamp


def _elsewhere(place: Place, root: Path) -> dict[str, Seen] | None:
    """The files of a folder that is only read. None if this clone lacks it."""
    if not (folder := root / place.path).is_dir():
        return None
    if root.resolve().is_relative_to(folder.resolve()):
        raise PatchpoolError(
            f"The project lies inside its own `dataset.path`, {place.path}. Move the photos "
            "into a folder of their own, such as data/images."
        )
    earlier = json.loads((root / _MEMORY).read_bytes()) if (root / _MEMORY).exists() else {}
    return scan(folder, {name: Seen(*seen) for name, seen in earlier.items()})


def _stamp(inventory: Inventory | None, place: Place, root: Path) -> bytes:
    """Without an inventory, the stamp stays as whoever had the photos left it."""
    if inventory is None:
        return (root / STAMP).read_bytes() if (root / STAMP).exists() else b""
    content, folder = to_text(inventory), root / place.path
    table = Path(os.path.normpath(folder / (place.labels or "")))
    if table.is_file() and Path(os.path.relpath(table, folder)).as_posix() not in inventory:
        content += table.read_bytes()
    return f"{md5(content)}\n".encode()
