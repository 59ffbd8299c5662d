"""A list of files with the MD5 of each, as text that `md5sum --check` reads."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from patchpool.datasets.files import md5, walk
from patchpool.errors import PatchpoolError
from patchpool.runtime.progress import track

Inventory = dict[str, str]
"""Each file's MD5, by its path within the folder."""

_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r"}


class Seen(NamedTuple):
    md5: str
    state: str
    """Size and times. While they stay the same, the file is not read again."""


def scan(folder: Path, earlier: Mapping[str, Seen]) -> dict[str, Seen]:
    """Every visible file under `folder`, behind links too."""
    found, start = {}, len(os.fspath(folder)) + 1
    for file in track(list(walk(folder)), "looking for changes"):
        name = file.path[start:].replace(os.sep, "/")
        if file.is_symlink() and not os.path.exists(file):  # noqa: PTH110
            raise PatchpoolError(
                f"The link {file.path} leads nowhere. Connect its disk, or remove the link."
            )
        if file.is_file():
            stat = file.stat()
            state = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            is_known = name in earlier and earlier[name].state == state
            found[name] = earlier[name] if is_known else Seen(md5(Path(file)), state)
    return found


def hashes(seen: Mapping[str, Seen]) -> Inventory:
    return {name: file.md5 for name, file in seen.items()}


def to_text(inventory: Inventory) -> bytes:
    lines, escapes = [], str.maketrans(_ESCAPES)
    for name in sorted(inventory):
        escaped = name.translate(escapes)
        lines.append("\\" * (escaped != name) + f"{inventory[name]}  {escaped}\n")
    return "".join(lines).encode(errors="surrogateescape")


def from_text(text: bytes, source: object) -> Inventory:
    inventory, unescapes = {}, {escape: sign for sign, escape in _ESCAPES.items()}
    for number, line in enumerate(text.splitlines(), 1):
        match = re.fullmatch(r"\\?([0-9a-f]{32})  (.+)", line.decode(errors="surrogateescape"))
        name = re.sub(r"\\[\\nr]", lambda escape: unescapes[escape[0]], match[2]) if match else ""
        if not match or re.search(r"(^|/)(\.|/|$)|^\w:/|(^|\\)\.\.", name):
            raise PatchpoolError(
                f"Line {number} of {source} names no file in the photos' folder. Finish any "
                f"merge, or restore the list with `git checkout -- {source}`."
            )
        inventory[name] = match[1]
    return inventory


def write_whole(file: Path, content: bytes) -> None:
    """Replace `file` in one step, unless it holds `content` already."""
    if not (file.exists() and file.stat().st_size == len(content) and file.read_bytes() == content):
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f".{os.getpid()}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
