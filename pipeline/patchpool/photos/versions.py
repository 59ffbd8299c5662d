"""What git has changed in the list of photos since the folder was last looked at.

The list in the work tree is only written, never obeyed: `dvc exp apply` and `git stash` put old
versions there, and must not take photos away. What counts is the version in git's index, which a
pull, a merge or a change of branch sets.
"""

from pathlib import Path
from typing import NamedTuple

from patchpool.photos.inventory import Inventory, from_text
from patchpool.versioning.git import git

LIST = Path("data/images.md5")


class Position(NamedTuple):
    """Where git stands."""

    committed: str
    staged: str
    """These two are ids of the list's content."""
    moves: int
    """The length of HEAD's reflog."""


class Change(NamedTuple):
    """A file's MD5 before and after; None where there is no such file."""

    old: str | None
    new: str | None


def position(root: Path) -> Position:
    return Position(_version(root, "HEAD"), _version(root, ""), len(_reflog(root)))


def changes(root: Path, then: Position, now: Position, seen: Inventory) -> dict[str, Change]:
    """What others changed, by path. `seen` is the folder's content at the position `then`."""
    if not now.staged or now == then:
        return {}
    moves = _reflog(root)[: max(0, now.moves - then.moves)]
    ours = [move.split()[0] for move in moves if move.partition(" ")[2].startswith("commit")]
    if any(_read(root, _version(root, commit)) == seen for commit in ours):
        base = known = seen
    else:
        base, known = _read(root, then.committed), _read(root, then.staged)
    staged = _read(root, now.staged)
    return {
        name: Change(base.get(name), staged.get(name))
        for name in base.keys() | staged.keys()
        if staged.get(name) not in (base.get(name), known.get(name), seen.get(name))
    }


def _version(root: Path, commit: str) -> str:
    return git(root, "rev-parse", "--verify", f"{commit}:./{LIST.as_posix()}").decode().strip()


def _reflog(root: Path) -> list[str]:
    return git(root, "reflog", "--format=%H %gs").decode(errors="replace").split("\n")[:-1]


def _read(root: Path, version: str) -> Inventory:
    return from_text(git(root, "cat-file", "blob", version), LIST) if version else {}
