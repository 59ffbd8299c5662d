"""Making a project: the pipeline's files, a recipe, and a copy of the images under DVC."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from patchpool.datasets.download import ARCHIVES
from patchpool.datasets.find import find_images
from patchpool.datasets.listing import bullets, files_under, require_classes
from patchpool.datasets.table import list_table
from patchpool.errors import NEEDS_DEEP, PatchpoolError
from patchpool.progress import track
from patchpool.project.execute import PIN
from patchpool.project.params import check_params
from patchpool.project.recipes import assign, editor, load_recipe
from patchpool.settings.checking import check_settings
from patchpool.settings.dataset import DatasetSettings

IMAGES = "data/images"
_PACKAGE = Path(__file__).parents[1]
_TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").exists() else _PACKAGE.parents[1]
"""The checkout's own pipeline, which a wheel carries inside the package."""


def create_project(
    root: Path, recipe: str, images: Path | None, changes: Mapping[str, Any]
) -> None:
    """Everything is checked before anything is written, and nothing that exists is replaced."""
    params = load_recipe(recipe)
    for key, value in changes.items():
        assign(params, key, value)
    entries = check_params(params, root)
    copies = _plan_images(images, params["dataset"]) if images else {}
    if not images and params["dataset"]["path"] == IMAGES:
        _use_public_images(params)
    if any(entry.section == "activations" for entry in entries) and not find_spec("timm"):
        raise PatchpoolError(f"The recipe {recipe} needs a backbone. {NEEDS_DEEP}")

    files = _pipeline_files() | {
        name: (_TEMPLATE / name).read_text("utf-8")
        for name in (".dvcignore", "data/.gitignore", "data/weights/published")
    }
    ours = [*files, "params.yaml", "dvc.lock", ".dvc", *([IMAGES, f"{IMAGES}.dvc"] * bool(copies))]
    if root.is_file() or (taken := [name for name in ours if os.path.lexists(root / name)]):
        found = "is a file" if root.is_file() else f"already has {', '.join(taken[:3])}"
        raise PatchpoolError(f"{root} {found}, and `init` replaces nothing. Choose a new folder.")

    root.mkdir(parents=True, exist_ok=True)
    outer = _run(root, "git", "rev-parse", "--show-toplevel", check=False)
    is_new = not outer or bool(_run(root, "git", "check-ignore", ".", check=False))
    if is_new:
        _run(root, "git", "init")
    is_top = is_new or Path(outer).samefile(root)
    _run(root, sys.executable, "-m", "dvc", "init", *([] if is_top else ["--subdir"]))
    _write(root, files | {".dvc/config": (_TEMPLATE / ".dvc/config").read_text("utf-8")})
    editor().dump(params, root / "params.yaml")
    for source, name in track(copies.items(), "copying", len(copies)):
        (root / IMAGES / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, root / IMAGES / name)
    if copies:
        _run(root, sys.executable, "-m", "dvc", "add", IMAGES)
    if is_new:  # `dvc exp run` needs a first commit. Without a git identity, the user makes it.
        tracked = [name for name in ours if name != IMAGES and (root / name).exists()]
        _run(root, "git", "add", *tracked)
        _run(root, "git", "commit", "-m", f"Start from patchpool's recipe {recipe}", check=False)


def upgrade_project(root: Path) -> None:
    """Replace the pipeline's files with those of the installed version."""
    if not (root / PIN).exists():
        raise PatchpoolError(f"There is no {PIN} here: change to a project that `init` made.")
    files = _pipeline_files()
    if edited := _run(root, "git", "status", "--porcelain", "--", *files):
        raise PatchpoolError(f"Commit these first, since they will be replaced:\n{edited}")
    _write(root, files)


def _pipeline_files() -> dict[str, str]:
    """`dvc.yaml` and the stages, with a pinned version in place of the library's source files."""
    pipeline = (_TEMPLATE / "dvc.yaml").read_text("utf-8")
    return {
        "dvc.yaml": re.sub(r"(?m)(?:^( +)- pipeline/.*\n)+", rf"\1- {PIN}\n", pipeline),
        str(PIN): version("patchpool") + "\n",
        **{f"stages/{s.name}": s.read_text("utf-8") for s in sorted(_TEMPLATE.glob("stages/*.py"))},
    }


def _plan_images(source: Path, dataset: dict[str, Any]) -> dict[Path, Path]:
    """The files to copy, each with its place in the project. `dataset` is pointed at them."""
    dataset["path"], source = IMAGES, Path(os.path.abspath(source.expanduser()))  # noqa: PTH100
    if source.is_file():
        entries = list_table(source, None)
        require_classes(entries, source)
        files = [source, *(entry.file for entry in entries)]
        source, table = Path(os.path.commonpath(files)), source
        dataset["labels"] = table.relative_to(source).as_posix()
    else:
        settings = check_settings(DatasetSettings, {**dataset, "path": str(source)})
        files = [entry.file for entry in find_images(settings)]
        if settings.labels or settings.layout != "folders":
            files += files_under(source)
    if missing := [file for file in files if not file.is_file()]:
        raise PatchpoolError(f"These files are missing. Restore or unlist them:{bullets(missing)}")
    return {file: file.relative_to(source) for file in files}


def _use_public_images(params: Any) -> None:
    """Without images of the user's: a benchmark's download, or else the synthetic sample."""
    layout = params["dataset"].get("layout", "folders")
    if layout == "folders":
        section, name, entry = "sample", "synthetic", {"classes": 6, "per_class": 80}
    elif layout in ARCHIVES:
        section, name, entry = "downloads", layout, {"benchmark": layout}
    else:
        raise PatchpoolError(f"{layout} has no download address: name your copy with --images.")
    params[section] = {name: entry | params.get(section, {}).get(name, {})}
    params["dataset"]["path"] = f"data/{section}/{name}"


def _write(root: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8", newline="\n")


def _run(root: Path, *command: str, check: bool = True) -> str:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}  # The project's own setting comes later.
    try:
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    except FileNotFoundError:
        raise PatchpoolError(f"A project needs {command[0]}: install it.") from None
    if check and done.returncode:
        raise PatchpoolError(f"`{' '.join(command)}` failed:\n{done.stderr}")
    return done.stdout.strip()
