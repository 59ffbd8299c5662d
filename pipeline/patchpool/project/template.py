"""The files that every project gets from the checkout's own pipeline, and replacing them."""

import re
from importlib.metadata import version
from pathlib import Path

from ruamel.yaml import YAML

from patchpool.errors import PatchpoolError
from patchpool.photos.folder import IMAGES, PhotoFolder
from patchpool.project.dvc import Cache
from patchpool.project.execute import PIN
from patchpool.project.git import git
from patchpool.project.history import History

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


def pipeline_files() -> dict[str, str]:
    """`dvc.yaml` and the stages, with a pinned version in place of the library's source files."""
    pipeline = (_SOURCE / "dvc.yaml").read_text("utf-8")
    return {
        "dvc.yaml": re.sub(r"(?m)(?:^( +)- pipeline/.*\n)+", rf"\1- {PIN}\n", pipeline),
        str(PIN): version("patchpool") + "\n",
        **{f"stages/{s.name}": s.read_text("utf-8") for s in sorted(_SOURCE.glob("stages/*.py"))},
    }


def start_dvc(root: Path) -> None:
    """What `dvc init` does, with our settings: they switch off its reports to its makers."""
    _write(root / ".dvc/config", (_SOURCE / ".dvc/config").read_text("utf-8"))
    _write(root / ".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")


def install(root: Path) -> None:
    for name, text in pipeline_files().items():
        _write(root / name, text)
    for name in SETTINGS:
        own = (root / name).read_text("utf-8").splitlines() if (root / name).exists() else []
        ours = (_SOURCE / name).read_text("utf-8").splitlines()
        lines = own + [line for line in ours if line not in own]
        _write(root / name, "".join(f"{line}\n" for line in lines))


def upgrade(root: Path) -> None:
    """Replace the pipeline's files with those of the installed version."""
    if not (root / PIN).exists():
        raise PatchpoolError(f"There is no {PIN} here: change to a project that `init` made.")
    if edited := git(root, "status", "--porcelain", "--", *pipeline_files()):
        raise PatchpoolError(f"Commit these first, since they will be replaced:\n{edited.decode()}")
    _take_over_photos(root)
    install(root)


def _take_over_photos(root: Path) -> None:
    """Projects of 0.2.0 and before gave their folder of photos to DVC."""
    if not (pointer := root / f"{IMAGES}.dvc").exists():
        return
    listing, folder = YAML(typ="safe").load(pointer)["outs"][0]["md5"], PhotoFolder(root)
    if not (cache := Cache(root)).has(listing):
        cache.fetch([listing])
    files = History(root).files(listing)
    if not files and not folder.path.exists():
        raise PatchpoolError(f"Fetch the photos first, with `dvc pull {pointer}`.")
    shown = {name: file for name, file in files.items() if "/." not in f"/{name}"}
    folder.record({name: file.parent.name + file.name for name, file in shown.items()})
    pointer.unlink()
    for name in list(folder.sync(fetch=False))[:1]:
        if (folder.path / name).exists():  # DVC deletes a former output that nobody has touched.
            (folder.path / name).touch()


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8", newline="\n")
