"""Asking git."""

import subprocess
from pathlib import Path

from patchpool.errors import PatchpoolError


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
