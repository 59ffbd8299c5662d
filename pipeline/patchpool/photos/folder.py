"""Keeping `data/images`, its list in git, and DVC's copies in step.

The folder is the user's. What they add, move or delete there goes into the list. What git brings
into the list goes into the folder, as in a three-way merge: only a file that is as it was committed
is ever removed or replaced. A clone that has only some of the photos gets the rest.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchpool.datasets.files import children
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.photos import versions
from patchpool.photos.inventory import (
    Inventory,
    Seen,
    from_text,
    hashes,
    scan,
    to_text,
    write_whole,
)
from patchpool.photos.originals import Originals
from patchpool.photos.versions import LIST, Change, Position
from patchpool.runtime.progress import track

IMAGES = Path("data/images")
_MEMORY = Path("data/.images.json")


class Memory(NamedTuple):
    """What this clone's folder held when it was last looked at, and where git stood then."""

    files: dict[str, Seen]
    position: Position


class Plan(NamedTuple):
    found: dict[str, Seen]
    wanted: Inventory
    position: Position


class PhotoFolder:
    def __init__(self, root: Path = Path()) -> None:
        self._root, self.path = root, root / IMAGES

    def listed(self) -> Inventory:
        file = self._root / LIST
        return from_text(file.read_bytes(), LIST) if file.exists() else {}

    def plan(self) -> Plan:
        """What the folder should hold. Changes nothing."""
        if self.path.is_symlink() and not self.path.exists():
            raise PatchpoolError(f"The link {self.path} leads nowhere. Connect its disk.")
        now = versions.position(self._root)
        if not self.path.exists():
            return Plan({}, self.listed(), now)
        memory = self._memory()
        found = scan(self.path, memory.files if memory else {})
        if memory:
            news = versions.changes(self._root, memory.position, now, hashes(memory.files))
        else:
            news = {name: Change(None, key) for name, key in self.listed().items()}
        return Plan(found, self._merge(hashes(found), news), now)

    def sync(self, fetch: bool) -> Inventory:
        """Carry out the plan. Without `fetch`, a missing folder is made only from the cache."""
        originals, (found, wanted, position) = Originals(self._root), self.plan()
        have, before = hashes(found), self.listed()
        if not self.path.exists():
            (self._root / _MEMORY).unlink(missing_ok=True)  # Or half a folder would mean deletions.
            if not wanted or (not fetch and originals.lacks(wanted)):
                return wanted
        originals.keep(self.path, have)
        originals.fetch(coming := {n: key for n, key in wanted.items() if have.get(n) != key})
        for name in (going := have.keys() - wanted.keys()):
            self._remove(name)
        for name in track(coming, "fetching photos"):
            originals.copy_out(coming[name], self.path / name)
        known = memory.files if (memory := self._memory()) else {}
        for name in found.keys() & wanted.keys():
            if found[name] != known.get(name) and not self._is_behind_a_link(name):
                originals.detach(wanted[name], self.path / name)
        self.record(wanted)
        if (claim := self.path.with_suffix(".dvc")).exists():
            claim.unlink()
            print(
                f"Removed {claim.name}: if DVC owned the folder, its checkouts could delete photos."
            )
            for name in list(wanted)[:1]:
                (self.path / name).touch()  # DVC deletes a former output that nobody has touched.
        files = {n: s for n, s in scan(self.path, found).items() if wanted.get(n) == s.md5}
        write_whole(self._root / _MEMORY, json.dumps(Memory(files, position)).encode())
        self._tell(len(coming), len(going), before, wanted)
        return wanted

    def record(self, inventory: Inventory) -> None:
        Originals(self._root).point_at(set(inventory.values()))
        write_whole(self._root / LIST, to_text(inventory))

    def follow(self, original: "PhotoFolder") -> Inventory:
        """For an experiment in a copy of a project: list what has changed in the `original`."""
        wanted, memory = self.listed(), original._memory()
        if memory and original.path.exists():
            seen, have = hashes(memory.files), hashes(scan(original.path, memory.files))
            new = dict(have.items() - seen.items())
            Originals(self._root).keep(original.path, new)
            wanted = {n: key for n, key in wanted.items() if n in have or n not in seen} | new
            self.record(wanted)
        return wanted

    def _merge(self, have: Inventory, news: dict[str, Change]) -> Inventory:
        wanted, clashes = dict(have), []
        for name, (old, new) in news.items():
            if have.get(name) == new:
                continue
            if have.get(name) in (None, old) and not self._is_behind_a_link(name):
                wanted[name] = new or ""
            elif new:
                clashes.append(self.path / name)
        if clashes:
            raise PatchpoolError(
                "The project has other files by these names, or they lie behind a link, where "
                f"nothing is written. Rename yours, and both are kept:{bullets(sorted(clashes))}"
            )
        return {name: key for name, key in wanted.items() if key}

    def _is_behind_a_link(self, name: str) -> bool:
        return any((self.path / folder).is_symlink() for folder in Path(name).parents)

    def _remove(self, name: str) -> None:
        (self.path / name).unlink()
        with suppress(OSError):  # An empty folder would be taken for an empty class.
            for folder in Path(name).parents[:-1]:
                if not children(self.path / folder):
                    (self.path / folder / ".DS_Store").unlink(missing_ok=True)
                    (self.path / folder).rmdir()

    def _memory(self) -> Memory | None:
        with suppress(FileNotFoundError):
            files, position = json.loads((self._root / _MEMORY).read_bytes())
            return Memory({name: Seen(*seen) for name, seen in files.items()}, Position(*position))
        return None

    def _tell(self, fetched: int, removed: int, before: Inventory, after: Inventory) -> None:
        counts = {
            "Put {} from the project's list into": fetched,
            "Took {} that the project no longer lists out of": removed,
            "Listed {} new to": len(after.items() - before.items()) * bool(before),
            "Unlisted {} no longer in": len(before.keys() - after.keys()),
        }
        for text, count in counts.items():
            if count:
                print(text.format(counted(count, "file")), f"{IMAGES.as_posix()}.")


def holds(root: Path, path: str) -> bool:
    """Whether `path`, as `dataset.path` has it, is the project's own folder or lies in it."""
    return Path(os.path.abspath(root / path)).is_relative_to(os.path.abspath(root / IMAGES))  # noqa: PTH100
