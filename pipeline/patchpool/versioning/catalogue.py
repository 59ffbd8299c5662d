"""Finding stores of a kind in DVC's cache and remote, whichever project made them.

DVC keeps a folder as a listing of its files, in an object whose name ends in `.dir`. The start of
that listing shows what kind of store it is, and any of its files can then be fetched alone.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from patchpool.errors import PatchpoolError
from patchpool.storage.store import Store
from patchpool.versioning.dvc import Cache

log = logging.getLogger(__name__)

_START = 1000  # Bytes of a listing that are enough to tell.
_PASSED_OVER = Path(".dvc/tmp/patchpool-passed-over")


class Catalogue:
    """The stores that have the file `mark` among their first."""

    def __init__(self, root: Path, mark: str) -> None:
        self._root, self._cache, self._mark = root, Cache(root), f'"{mark}"'.encode()
        self.has_remote, self._is_offline = self._cache.has_remote, False

    def local(self) -> list[str]:
        """Their versions in the cache, newest first."""
        listings = []
        for file in self._cache.path.glob("files/md5/*/*.dir"):
            with file.open("rb") as listing:
                listings += [file] * (self._mark in listing.read(_START))
        listings.sort(key=lambda file: -file.stat().st_mtime)
        return [file.parent.name + file.name for file in listings]

    def remote(self, known: Iterable[str]) -> list[str]:
        """Further versions on the remote. Those `known` serve where it cannot be listed."""
        memo, found = self._root / _PASSED_OVER, list(known)
        others = set(memo.read_text().split()) if memo.exists() else set()
        try:
            starts = self._cache.peek_at_listings(_START, others)
        except PatchpoolError as error:
            log.warning("%s Other projects' descriptors are not reused.", error)
        else:
            found += sorted(version for version, start in starts.items() if self._mark in start)
            memo.parent.mkdir(exist_ok=True)
            memo.write_text("\n".join(others | starts.keys() - set(found)))
        self.fetch(map(self._cache.object, found))
        return found

    def open(
        self, versions: Iterable[str], may_fetch: bool
    ) -> Iterator[tuple[Store, dict[str, Path]]]:
        """Each store, of which only the attributes need be here, with the places of its files."""
        listings = [files for files in map(self._cache.files, versions) if "zarr.json" in files]
        if may_fetch:
            self.fetch(files["zarr.json"] for files in listings)
        for files in listings:
            with suppress(PatchpoolError):
                yield Store(self._root / "an earlier store", files), files

    def fetch(self, files: Iterable[Path]) -> None:
        """A remote that is out of reach costs time, but does not stop the run."""
        keys = {file.parent.name + file.name for file in files if not file.exists()}
        try:
            self._cache.fetch([] if self._is_offline else keys)
        except PatchpoolError as error:
            self._is_offline = True
            log.warning("%s Going on without it.", error)
