"""Finishing a merge in git: what two people changed in different places is all kept."""

import io
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from patchpool.datasets.files import md5
from patchpool.errors import PatchpoolError, bullets
from patchpool.photos.folder import PhotoFolder
from patchpool.photos.inventory import Inventory, from_text
from patchpool.photos.originals import POINTER, Originals
from patchpool.photos.reviewed import REVIEWED
from patchpool.photos.stamp import STAMP
from patchpool.photos.versions import LIST
from patchpool.project.recipes import editor
from patchpool.versioning.dvc import Cache, repro_command
from patchpool.versioning.git import conflicts, git, sides

_MADE = "dvc.lock", LIST.as_posix(), POINTER.as_posix(), STAMP.as_posix(), "results"
"""What the pipeline writes, and git tracks."""
_ABSENT: Any = object()


def finish_merge(root: Path = Path()) -> None:
    """Resolve the conflicts that need no person, bring the results up to date, and stage them."""
    left = []
    for name in sorted(conflicts(root), key=POINTER.as_posix().__ne__):  # The list rewrites that.
        if disputed := _resolve(root, name):
            left += disputed
        else:
            git(root, "add", "--", name, check=True)
    if left:
        raise PatchpoolError(
            "Both sides changed these. Settle them in an editor, `git add` the files, and run "
            f"`patchpool merge` again:{bullets(left)}"
        )
    if subprocess.run(repro_command(root), cwd=root).returncode:
        raise PatchpoolError("The conflicts are resolved, but the run failed. Mend it, and repeat.")
    git(root, "add", "--", *(name for name in _MADE if (root / name).exists()))


def _resolve(root: Path, name: str) -> list[str]:
    """Write the merged file, or else return what is in dispute."""
    base, ours, theirs = sides(root, name)
    if name == LIST.as_posix():
        lists = (from_text(side, LIST) for side in (base, ours, theirs))
        PhotoFolder(root).record(_merge_photos(root, *lists))
    elif name in ("dvc.lock", "params.yaml", "dvc.yaml"):
        yaml = editor()
        old, merged, other = (yaml.load(side) or {} for side in (base, ours, theirs))
        # A stage's record is taken whole. Where both sides ran it, DVC will see that ours is stale.
        disputed = list(_merge(old, merged, other, depth=2 if name == "dvc.lock" else 99))
        if disputed and name != "dvc.lock":
            return [f"{name}: {'.'.join(map(str, keys))}" for keys in disputed]
        yaml.dump(merged, text := io.BytesIO())
        (root / name).write_bytes(text.getvalue())
    elif name == REVIEWED.as_posix():  # Where git was not told to keep the lines of both.
        lines = dict.fromkeys(ours.splitlines() + theirs.splitlines())
        (root / name).write_bytes(b"".join(line + b"\n" for line in lines))
    elif name.startswith(_MADE):
        (root / name).write_bytes(ours or theirs)
    else:
        return [name]
    return []


def _merge(base: Mapping, ours: Any, theirs: Mapping, depth: int) -> Iterator[tuple[Any, ...]]:
    """Take their changes into `ours`. Yields the keys of what both changed differently."""
    for key in [*theirs, *(key for key in base if key not in theirs)]:
        old, mine, new = (side.get(key, _ABSENT) for side in (base, ours, theirs))
        if new in (old, mine):
            continue
        if depth > 1 and isinstance(mine, Mapping) and isinstance(new, Mapping):
            old = old if isinstance(old, Mapping) else {}
            yield from ((key, *keys) for keys in _merge(old, mine, new, depth - 1))
        elif mine != old:
            yield (key,)
        elif new is _ABSENT:
            del ours[key]
        else:
            ours[key] = new


def _merge_photos(root: Path, base: Inventory, ours: Inventory, theirs: Inventory) -> Inventory:
    """Two files of one name are both kept, but a table that both edited gets the rows of both."""
    for (name,) in list(_merge(base, ours, theirs, depth=1)):
        path = PurePosixPath(name)
        if name not in ours or name not in theirs:  # One side deleted what the other replaced.
            ours[name] = ours.get(name) or theirs[name]
        elif path.suffix.lower() in (".csv", ".tsv", ".jsonl"):
            ours[name] = _merge_rows(root, name, [side.get(name) for side in (base, ours, theirs)])
        else:
            ours[other := str(path.with_stem(f"{path.stem}-{theirs[name][:6]}"))] = theirs[name]
            print(f"Both sides have a file {name}. Theirs is now {other}.")
    return ours


def _merge_rows(root: Path, name: str, keys: list[str | None]) -> str:
    cache = Cache(root)
    for key in filter(None, keys):
        Originals(root).fetch({name: key})
    base, ours, theirs = (cache.object(k).read_bytes().splitlines() if k else [] for k in keys)
    dropped, known = set(base) - set(theirs), {*base, *ours}
    rows = [row for row in ours if row not in dropped] + [row for row in theirs if row not in known]
    cache.put(key := md5(content := b"\n".join([*rows, b""])), content)
    return key
