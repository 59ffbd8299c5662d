"""Finding stores of a kind in DVC's cache and remote, whichever project made them.

DVC keeps a folder as a listing of its files, in an object whose name ends in `.dir`. The start of
that listing shows what kind of store it is, and any of its files can then be fetched alone.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from patchpool.errors import PatchpoolError
from patchpool.storage.store import Damaged, Store
from patchpool.versioning.dvc import Cache
from patchpool.versioning.history import History

log = logging.getLogger(__name__)

_START = 1000  # Bytes of a listing that are enough to tell.
_PASSED_OVER = Path(".dvc/tmp/patchpool-passed-over")

Require = Callable[[Iterable[str]], None]
"""Makes sure that some arrays of a store are here, or else raises `Damaged`."""


def stores_like(mark: str, path: Path) -> Iterator[tuple[Store, Require]]:
    """The stores that have the file `mark` among their first, as the one at `path` has.

    First come those in the cache, newest first, for what is here of them. Only if more are asked
    for is the remote looked at. One that is out of reach does not stop the run.
    """
    cache, quoted = Cache(Path()), f'"{mark}"'.encode()
    listings = sorted(cache.path.glob("files/md5/*/*.dir"), key=lambda file: -file.stat().st_mtime)
    versions = [cache.key(file) for file in listings if quoted in _start(file)]
    yield from _open(cache, versions, fetch=lambda keys: None)
    if cache.has_remote:
        versions += History().locked_versions(path)  # These serve where nothing can be listed.
        with _or_go_on():
            versions += _search_remote(cache, quoted)
        fetch = _or_go_on()(cache.fetch)
        fetch(versions)
        yield from _open(cache, list(dict.fromkeys(versions)), fetch)


def _open(
    cache: Cache, versions: list[str], fetch: Callable[[list[str]], None]
) -> Iterator[tuple[Store, Require]]:
    def require(files: dict[str, Path], arrays: Iterable[str]) -> None:
        names = set(arrays)
        keys = [cache.key(file) for name, file in files.items() if name.rpartition("/")[0] in names]
        fetch(keys)
        if not all(map(cache.has, keys)):
            raise Damaged

    listings = [files for files in map(cache.files, versions) if "zarr.json" in files]
    fetch([cache.key(files["zarr.json"]) for files in listings])
    for files in listings:
        with suppress(PatchpoolError):
            yield Store(Path("an earlier store"), files), partial(require, files)


def _search_remote(cache: Cache, mark: bytes) -> list[str]:
    """Listings of other kinds are remembered, and not looked at again."""
    others = set(_PASSED_OVER.read_text().split()) if _PASSED_OVER.exists() else set()
    starts = cache.peek_at_listings(_START, others)
    found = {version for version, start in starts.items() if mark in start}
    _PASSED_OVER.write_text("\n".join(others | starts.keys() - found))
    return sorted(found)


def _start(file: Path) -> bytes:
    with file.open("rb") as listing:
        return listing.read(_START)


@contextmanager
def _or_go_on() -> Iterator[None]:
    try:
        yield
    except PatchpoolError as error:
        log.warning("%s Going on without it.", error)
