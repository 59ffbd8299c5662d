"""Running one stage's script.

All of `params.yaml` is checked first, and here and not in the script: a script that knew every
section would depend on all of their code.
"""

import ctypes
import errno
import hashlib
import logging
import platform
import runpy
import shutil
import sys
import traceback
from importlib.metadata import version
from pathlib import Path

from patchpool.errors import PatchpoolError
from patchpool.project.params import read_params
from patchpool.project.wiring import Entry, report_entries

PIN = Path("patchpool.version")
DRAFTS = Path("data/.drafts")


def run_stage(script: Path, address: str, caller: int = 0) -> None:
    """Run `script` for the stage that DVC calls `address`, as in `sift@dense`."""
    _check_version()
    entry = _find(address)
    run = runpy.run_path(str(script))["main"]
    from patchpool.project.stage import Stage

    modules = [module for name, module in sys.modules.items() if name.startswith("patchpool.")]
    code = [script, *sorted(Path(module.__file__ or "") for module in modules)]
    inputs = [Path("data", name) for name in entry.inputs.values()]
    editable = [*code, *inputs]  # Of the inputs, only weights are files by these names.
    fingerprint = _fingerprint(entry, editable)
    stores = [Path(f"{path}.zarr/zarr.json") for path in inputs]
    work = DRAFTS / address / _fingerprint(entry, [*editable, *stores])
    for stale in work.parent.glob("*"):
        if stale != work:
            shutil.rmtree(stale)
    work.mkdir(parents=True, exist_ok=True)
    stage = Stage(entry.section, entry.key, entry.settings, entry.name, entry.inputs, work, caller)
    stage.forget_lost_work()
    try:
        run(stage)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise PatchpoolError("The disk is full. Make room, and `dvc repro` resumes.") from None
        raise
    shutil.rmtree(work.parent)
    # DVC hashes the dependencies only now, and would take an edit for part of this run.
    if _fingerprint(_find(address), editable) != fingerprint:
        raise PatchpoolError(f"{entry} or its code changed while it ran. Run `dvc repro` again.")


def _check_version() -> None:
    if PIN.exists() and (pinned := PIN.read_text().strip()) != (installed := version("patchpool")):
        raise PatchpoolError(
            f"This project's results come from patchpool {pinned}, and {installed} is installed. "
            f"Install {pinned}, or run `patchpool upgrade` to recompute them with {installed}."
        )


def _find(address: str) -> Entry:
    section, _, key = address.partition("@")
    entries = read_params()
    for entry in (*entries, *report_entries(entries)):
        if (entry.section, entry.key) == (section, key):
            return entry
    raise PatchpoolError(f"params.yaml has nothing for the stage {address!r}: use `dvc repro`.")


def _fingerprint(entry: Entry, files: list[Path]) -> str:
    hasher = hashlib.sha256(repr((entry.settings, entry.inputs)).encode())
    for file in files:
        hasher.update(file.read_bytes() if file.is_file() else b"-")
    return hasher.hexdigest()[:16]


def _keep_freed_memory() -> None:
    """Have glibc reuse each chunk's buffers, which it would give back and then fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, size << 20)


def execute(script: str, address: str, caller: str) -> int:
    """`run_stage` as a whole program: says what went wrong, and returns an exit status."""
    _keep_freed_memory()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    try:
        run_stage(Path(script), address, int(caller))
    except (PatchpoolError, PermissionError) as error:
        print(f"\nERROR: {error}\n", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    else:
        return 0
    return 1
