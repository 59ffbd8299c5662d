"""Making a project: the pipeline's files, a recipe, and a copy of the photos."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from patchpool.datasets.archives import unpacked
from patchpool.datasets.download import ARCHIVES
from patchpool.datasets.files import files_under, is_image
from patchpool.datasets.find import find_by_table, find_images
from patchpool.datasets.listing import Entry, Listing, Place
from patchpool.datasets.names import UNLABELLED
from patchpool.errors import NEEDS_DEEP, PatchpoolError, bullets
from patchpool.photos.adding import free_name, photos_at
from patchpool.photos.folder import IMAGES, PhotoFolder
from patchpool.photos.originals import POINTER
from patchpool.photos.reviewed import REVIEWED
from patchpool.photos.versions import LIST
from patchpool.project import template
from patchpool.project.params import check_params
from patchpool.project.recipes import assign, editor, load_recipe
from patchpool.runtime.progress import track
from patchpool.stages.split import check_photos
from patchpool.versioning.dvc import set_remote
from patchpool.versioning.git import git


def create_project(
    root: Path,
    recipe: str,
    images: Path | None,
    changes: Mapping[str, Any],
    remote: str | None = None,
    unlabelled: Path | None = None,
) -> Listing | None:
    """Nothing that exists is replaced, and a failure leaves nothing behind."""
    params = load_recipe(recipe)
    for key, value in changes.items():
        assign(params, key, value)
    if params.get("finetune"):  # It needs one split.
        assign(params, "split.folds", None)
    entries = {entry.kind.section: entry for entry in check_params(params, root)}
    if not all(find_spec(module) for entry in entries.values() for module in entry.kind.needs):
        raise PatchpoolError(f"The recipe {recipe} needs a backbone. {NEEDS_DEEP}")
    has_photos = bool(images or unlabelled)
    if not has_photos and params["dataset"]["path"] == IMAGES.as_posix():
        _use_public_images(params)
    tracked = ["dvc.yaml", "params.yaml", ".dvc", REVIEWED.as_posix()]
    photos = [LIST.as_posix(), POINTER.as_posix(), IMAGES.as_posix()] if has_photos else []
    if root.is_file() or (taken := _existing(root, [*tracked, "dvc.lock", *photos])):
        found = "is a file" if root.is_file() else f"already has {', '.join(taken[:3])}"
        raise PatchpoolError(f"{root} {found}, and `init` replaces nothing. Choose a new folder.")

    listing = None
    with _undone_on_failure(root), ExitStack() as stack:

        def opened(typed: Path | None) -> Path | None:
            if not typed:
                return None
            _keep_apart(root, source := Path(os.path.abspath(typed.expanduser())))  # noqa: PTH100
            return stack.enter_context(unpacked(source, beside=root))

        if has_photos:
            params["dataset"]["path"] = IMAGES.as_posix()
            source, others = opened(images), opened(unlabelled)
            place, listing = entries["dataset"].settings.place, Listing(root / IMAGES, [])
            if source:
                listing = _read_photos(source, place, params["dataset"], without=others)
            check_photos(listing.entries, entries["split"].settings)
            _copy_photos(listing, others, root)
        is_new = _start_repositories(root)
        template.install(root)
        if remote:
            set_remote(root, remote)
        editor().dump(params, root / "params.yaml")
        if has_photos:
            PhotoFolder(root).sync(fetch=False)
        if is_new:  # `dvc exp run` needs a first commit. Without a git identity, the user makes it.
            ours = [*tracked, *template.SETTINGS, *photos[:2]]
            git(
                root, "add", "--force", "--", *(name for name in ours if name != ".dvc"), check=True
            )
            git(root, "add", "--force", ".dvc/config", ".dvc/.gitignore", check=True)
            git(root, "commit", "-m", f"Start from patchpool's recipe {recipe}")
    return listing


def _existing(root: Path, names: list[str]) -> list[str]:
    return [name for name in names if os.path.lexists(root / name)]


@contextmanager
def _undone_on_failure(root: Path) -> Iterator[None]:
    """Make `root`. If the block fails, remove what it added where `init` writes."""
    outermost = [folder for folder in (root, *root.parents) if not folder.exists()][-1:]
    places = [root / name for name in ("", "data", "data/weights", "data/sample")]
    before = {child for place in places for child in place.glob("*")}
    root.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for new in outermost or {child for place in places for child in place.glob("*")} - before:
            if new.is_dir():
                shutil.rmtree(new, ignore_errors=True)
            else:
                new.unlink(missing_ok=True)
        raise


def _keep_apart(root: Path, source: Path) -> None:
    if source.is_dir() and root.resolve().is_relative_to(source.resolve()):
        raise PatchpoolError(
            f"The project {root} would lie inside the folder of photos, {source}, and be taken for "
            f"a class. Make it elsewhere, such as {source.parent / f'{source.name}-project'}."
        )


def _read_photos(
    source: Path, place: Place, dataset: dict[str, Any], without: Path | None
) -> Listing:
    """What is at `source`, a folder or a table, but for the folder `without` if it lies within."""
    if source.is_file():
        if is_image(source):
            raise PatchpoolError(f"{source} is one photo. Give a folder, a table or a .zip file.")
        listing = find_by_table(source, place)
        dataset["labels"] = source.relative_to(listing.root).as_posix()
        return listing
    files = None
    if without and source in without.parents:
        files = [file for file in files_under(source) if not file.is_relative_to(without)]
    listing = find_images(replace(place, path=str(source)), files)
    for table in listing.tables:
        if not table.is_relative_to(source):
            raise PatchpoolError(f"{table} lies outside {source}. Give the table to --images.")
    return listing


def _copy_photos(listing: Listing, unlabelled: Path | None, root: Path) -> None:
    """The copy gets its name only when it is whole. `listing` gains the `unlabelled` photos."""
    files = [*(entry.file for entry in listing.entries + listing.unlabelled), *listing.tables]
    files += listing.unlisted + listing.others * (listing.layout != "folders")
    if missing := [file for file in files if not file.is_file()]:
        raise PatchpoolError(f"These files are missing. Restore or unlist them:{bullets(missing)}")
    names = {file: file.relative_to(listing.root) for file in files}
    taken = set(names.values())
    for file, name in photos_at(unlabelled).items() if unlabelled else ():
        if file not in names:
            names[file] = free_name(Path(UNLABELLED), name, taken.__contains__)
            listing.unlabelled.append(Entry(listing.root / names[file], ""))
    with tempfile.TemporaryDirectory(prefix=".copying-", dir=root) as scratch:
        for file, name in track(names.items(), "copying"):
            (copy := Path(scratch, "images", name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        (root / IMAGES).parent.mkdir(exist_ok=True)
        Path(scratch, "images").rename(root / IMAGES)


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


def _start_repositories(root: Path) -> bool:
    """Start DVC's, and git's unless `root` lies in one. Returns whether git's is new."""
    is_new = not git(root, "rev-parse", "--git-dir") or bool(git(root, "check-ignore", "."))
    if is_new:
        git(root, "init", check=True)
    template.start_dvc(root)
    return is_new
