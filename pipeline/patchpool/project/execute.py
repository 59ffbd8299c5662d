"""Running one stage: checking the project, and keeping unfinished work for the next try."""

import ctypes
import errno
import hashlib
import logging
import platform
import shutil
import sys
import traceback
from pathlib import Path

from patchpool.engine.sections import Sections
from patchpool.engine.stage import Stage
from patchpool.engine.step import Entry
from patchpool.errors import PatchpoolError
from patchpool.project.params import dataset_settings, read_params
from patchpool.project.pipeline import check_pipeline

DRAFTS = Path("data/.drafts")


def run_stage(address: str, caller: int = 0) -> None:
    """Run the stage that DVC calls `address`, as in `sift@dense`."""
    sections = Sections.of_project(Path())
    entry, entries = _find(address, sections)
    inputs = [Path("data", name) for name in entry.inputs.values()]
    editable = [*sections.own.values(), *inputs]  # Of the inputs, only weights have these names.
    editable += map(Path, entry.kind.typed_files)
    fingerprint = _fingerprint(entry, editable)
    stores = [Path(f"{path}.zarr/zarr.json") for path in inputs]
    work = DRAFTS / address / _fingerprint(entry, [*editable, *stores])
    for stale in work.parent.glob("*"):
        if stale != work:
            shutil.rmtree(stale)
    work.mkdir(parents=True, exist_ok=True)
    stage = Stage(entry, entry.name, work, caller, sections, entries)
    stage.forget_lost_work()
    try:
        entry.kind.run(stage)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise PatchpoolError("The disk is full. Make room, and `dvc repro` resumes.") from None
        raise
    shutil.rmtree(work.parent)
    # DVC hashes the dependencies only now, and would take an edit for part of this run.
    if _fingerprint(_find(address, sections)[0], editable) != fingerprint:
        raise PatchpoolError(f"{entry} changed while it ran. Run `dvc repro` again.")


def _find(address: str, sections: Sections) -> tuple[Entry, list[Entry]]:
    """The stage's entry, and all of them."""
    if (section := address.partition("@")[0]) in sections:
        kind = sections[section]
        if kind.dvc.get("always_changed"):  # It must be quick, so it loads no other steps.
            check_pipeline(Path(), sections, only=[section, *sections.own])
            return Entry(kind, "", dataset_settings(), {}), []
    check_pipeline(Path(), sections)
    entries = read_params(Path(), sections)
    for entry in entries:
        if entry.address == address:
            return entry, entries
    raise PatchpoolError(f"params.yaml has nothing for the stage {address!r}: use `dvc repro`.")


def _fingerprint(entry: Entry, files: list[Path]) -> str:
    hasher = hashlib.sha256(repr((entry.kind.revision, entry.settings, entry.inputs)).encode())
    for file in files:
        hasher.update(file.read_bytes() if file.is_file() else b"-")
    return hasher.hexdigest()[:16]


def _keep_freed_memory() -> None:
    """Have glibc reuse each chunk's buffers, which it would give back and then fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, size << 20)


def execute(address: str, caller: str) -> int:
    """`run_stage` as a whole program: says what went wrong, and returns an exit status."""
    _keep_freed_memory()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    try:
        run_stage(address, int(caller))
    except (PatchpoolError, PermissionError) as error:
        print(f"\nERROR: {error}\n", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    else:
        return 0
    return 1
