"""Asking git."""

import os
import subprocess
from pathlib import Path

from patchpool.errors import PatchpoolError, bullets


def git(folder: Path, *arguments: str, check: bool = False) -> bytes:
    """What git prints. If it fails: nothing, or with `check`, an error."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError:
        raise PatchpoolError("A project needs git: install it.") from None
    if check and done.returncode:
        raise PatchpoolError(
            f"`git {arguments[0]}` failed:\n{done.stderr.decode(errors='replace')}"
        )
    return b"" if done.returncode else done.stdout


def conflicts(folder: Path) -> list[str]:
    """The files in `folder` that a merge has left unresolved."""
    names = git(folder, "diff", "--name-only", "--relative", "--diff-filter=U", "-z")
    return sorted(set(os.fsdecode(names).split("\0")[:-1]))


def refuse_conflicts(folder: Path) -> None:
    if unresolved := conflicts(folder):
        raise PatchpoolError(f"Run `patchpool merge`, to resolve these:{bullets(unresolved)}")


def sides(folder: Path, name: str) -> list[bytes]:
    """A conflicted file's content in the common ancestor, on our side, and on theirs."""
    return [git(folder, "cat-file", "blob", f":{side}:./{name}") for side in (1, 2, 3)]
