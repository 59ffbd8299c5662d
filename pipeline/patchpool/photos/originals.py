"""The copies of the photos' files that DVC keeps, pushes and pulls.

They are ordinary objects of DVC's cache. `data/originals.dvc` names them all, as the hidden folder
`data/.originals` in which each is called by its MD5, so that `dvc push` and `dvc gc` know them.
"""

import json
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from patchpool.datasets.files import md5
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.photos.inventory import Inventory, write_whole
from patchpool.versioning.dvc import Cache, open_repo

POINTER = Path("data/originals.dvc")
_VIEW = Path("data/.originals")


class Originals:
    def __init__(self, root: Path) -> None:
        self._root, self._cache = root, Cache(root)

    def lacks(self, inventory: Inventory) -> Inventory:
        return {name: key for name, key in inventory.items() if not self._cache.has(key)}

    def keep(self, folder: Path, inventory: Inventory) -> None:
        """Copy the files that the cache lacks into it."""
        new = {key: folder / name for name, key in self.lacks(inventory).items()}
        self._cache.add(new)
        for key in new:
            if not self._cache.has(key):
                raise PatchpoolError(f"{new[key]} changed while it was being read. Try again.")

    def fetch(self, inventory: Inventory) -> None:
        self._cache.fetch(inventory.values())
        if lost := sorted(self.lacks(inventory)):
            raise PatchpoolError(
                f"The project lists {counted(len(lost), 'file')} that neither DVC's cache nor its "
                f"remote has. Ask whoever added them to run `dvc push`:{bullets(lost, most=5)}"
            )

    def copy_out(self, key: str, file: Path) -> None:
        """Write a file of its own, which shares nothing with the cache."""
        if md5(content := self._cache.object(key).read_bytes()) != key:
            raise PatchpoolError(f"DVC's copy of {file} is damaged. Run `patchpool repair`.")
        write_whole(file, content)

    def detach(self, key: str, file: Path) -> None:
        """If DVC has made `file` a link into its cache, make it a copy that may be edited."""
        if self._cache.has(key) and file.samefile(self._cache.object(key)):
            shutil.copyfile(file, copy := file.with_name(".detached"))
            copy.replace(file)

    def point_at(self, keys: Collection[str]) -> None:
        """Make these the files that `dvc push` sends."""
        listing = json.dumps([{"md5": key, "relpath": key} for key in sorted(keys)]).encode()
        version, pointer = f"{md5(listing)}.dir", self._root / POINTER
        text = f"outs:\n- md5: {version}\n  nfiles: {len(keys)}\n  hash: md5\n  path: .originals\n"
        if not (self._cache.has(version) and pointer.exists() and version in pointer.read_text()):
            self._cache.put(version, listing)
            write_whole(pointer, text.encode())
        view = self._root / _VIEW
        if {file.name for file in view.glob("*")} != set(keys) and all(map(self._cache.has, keys)):
            with open_repo(self._root) as repo:  # Or `dvc status` would call the folder changed.
                repo.checkout([str(pointer.absolute())], force=True)

    def evict_damaged(self, inventory: Mapping[str, str]) -> list[str]:
        """Remove the copies that no longer hold what they should. Returns their files' names."""
        held = {name: key for name, key in inventory.items() if self._cache.has(key)}
        damaged = {name: key for name, key in held.items() if md5(self._cache.object(key)) != key}
        for key in damaged.values():
            for copy in (self._cache.object(key), self._root / _VIEW / key):
                copy.unlink(missing_ok=True)
        return sorted(damaged)
