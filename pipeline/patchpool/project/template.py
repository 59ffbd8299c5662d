"""The files that every project gets, and bringing them up to date."""

from pathlib import Path

from ruamel.yaml import YAML

from patchpool.engine.sections import Sections
from patchpool.errors import PatchpoolError
from patchpool.photos import reviewed
from patchpool.photos.folder import IMAGES, PhotoFolder
from patchpool.project.pipeline import write_pipeline
from patchpool.versioning.dvc import Cache, link_workspace
from patchpool.versioning.git import git

SETTINGS = (
    ".dvcignore",
    ".gitattributes",
    "data/.gitignore",
    "data/downloads/.gitignore",
    "data/sample/.gitignore",
    "data/weights/published",
)
"""Files in which users may have lines of their own."""

_PACKAGE = Path(__file__).parents[1]
_SOURCE = _PACKAGE / "template" if (_PACKAGE / "template").exists() else _PACKAGE.parents[1]
"""The checkout, whose files a wheel carries inside the package."""


def start_dvc(root: Path) -> None:
    """What `dvc init` does, with our settings: they switch off its reports to its makers."""
    _write(root / ".dvc/config", (_SOURCE / ".dvc/config").read_text("utf-8"))
    _write(root / ".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")


def install(root: Path) -> None:
    write_pipeline(root, Sections.of_project(root))
    for name in SETTINGS:
        own = (root / name).read_text("utf-8").splitlines() if (root / name).exists() else []
        ours = (_SOURCE / name).read_text("utf-8").splitlines()
        lines = own + [line for line in ours if line not in own]
        _write(root / name, "".join(f"{line}\n" for line in lines))
    reviewed.keep_safe(root)


def upgrade(root: Path) -> None:
    """Write `dvc.yaml` anew from the installed steps and the project's own."""
    if not (root / "data/weights/published").exists():
        raise PatchpoolError("This is no project: change to one that `patchpool init` made.")
    if (pin := root / "patchpool.version").exists():  # Until 0.2.0, with a script for each stage.
        scripts = [f"stages/{section}.py" for section in Sections()]
        if edited := git(root, "status", "--porcelain", "--", *scripts):
            raise PatchpoolError(f"Commit these first, since they will go:\n{edited.decode()}")
        _take_over_photos(root)
        for script in scripts:
            (root / script).unlink(missing_ok=True)
    install(root)
    link_workspace(root)
    pin.unlink(missing_ok=True)


def _take_over_photos(root: Path) -> None:
    """Projects of 0.2.0 and before gave their folder of photos to DVC."""
    if not (pointer := root / f"{IMAGES}.dvc").exists():
        return
    listing, folder = YAML(typ="safe").load(pointer)["outs"][0]["md5"], PhotoFolder(root)
    (cache := Cache(root)).fetch([listing])
    files = cache.files(listing)
    if not files and not folder.path.exists():
        raise PatchpoolError(f"Fetch the photos first, with `dvc pull {pointer}`.")
    shown = {name: file for name, file in files.items() if "/." not in f"/{name}"}
    folder.record({name: cache.key(file) for name, file in shown.items()})
    folder.sync(fetch=False)
    pointer.unlink(missing_ok=True)


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8", newline="\n")
