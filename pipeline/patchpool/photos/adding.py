"""Copying further photos into a project's folder."""

import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

from patchpool.datasets import names
from patchpool.datasets.archives import unpacked
from patchpool.datasets.decode import Reading
from patchpool.datasets.files import images_under, is_clutter, md5
from patchpool.datasets.find import ADDED, list_images
from patchpool.datasets.folders import class_folder
from patchpool.datasets.listing import Listing, Place
from patchpool.datasets.sources import load_image
from patchpool.engine.checking import did_you_mean
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.photos.folder import IMAGES, PhotoFolder, holds
from patchpool.photos.stamp import take_stock
from patchpool.runtime import parallel


def add_photos(place: Place, sources: Sequence[Path], label: str | None, reading: Reading) -> None:
    """Either all of the photos at `sources` are added, or none. Their files are only read."""
    if not holds(Path(), place.path):
        raise PatchpoolError(
            f"This project only reads {place.path}. Copy the photos there yourself, or set "
            f"`dataset.path` to {IMAGES.as_posix()} to have it keep photos of its own."
        )
    label = None if label is None else _checked(label)
    with ExitStack() as archives:
        sources = [archives.enter_context(unpacked(one, IMAGES.parent)) for one in sources]
        photos = _photos(sources, reading)
        inventory = PhotoFolder().sync(fetch=True)
        (root := Path(place.path)).mkdir(parents=True, exist_ok=True)
        listing = list_images(replace(place, path=str(root)))
        labels = {entry.file.absolute(): entry.label for entry in listing.entries}
        present = {key: labels.get((IMAGES / n).absolute()) for n, key in inventory.items()}
        new = _new(list(photos), present, label)
        home = _home(listing, label)
        copies = _copy({photo: photos[photo] for photo in new}, home, place, label)
    take_stock(place, fetch=True)
    if len(copies) < len(photos):
        print(f"Passed over {counted(len(photos) - len(copies), 'photo')} that it has already.")
    if copies:
        print(f"Added {counted(len(copies), 'photo')} to {names.printable(str(home))}.")
        known = sorted({entry.label for entry in listing.entries})
        if label is None:
            print("They have no label. `dvc repro` proposes one for each.")
        elif label not in known:
            print(f"{label!r} is a new class.{did_you_mean(label, known, or_list=False)}")


def _checked(typed: str) -> str:
    label = names.clean(typed)
    if names.says_unsorted(label) or names.is_never_a_class(label):
        raise PatchpoolError(f"{typed!r} is no class. For photos without one, leave out --label.")
    if is_clutter(label) or any(sign in label for sign in "/\\\n"):
        raise PatchpoolError(f"{typed!r} cannot be the name of a folder. Choose another label.")
    return label


def photos_at(source: Path) -> dict[Path, Path]:
    """The photos in a folder, or one photo, each with a visible name for its copy."""
    if not source.exists():
        raise PatchpoolError(f"There is no file or folder {source}.")
    if not source.is_dir():
        return {source: Path(source.name.lstrip(".~"))}
    if not (photos := images_under(source)):
        raise PatchpoolError(f"There are no images in {source}.")
    return {photo: photo.relative_to(source) for photo in photos}


def free_name(home: Path, name: Path, is_taken: Callable[[Path], bool]) -> Path:
    """Where a photo can keep its `name`: in `home`, or else in a numbered folder there."""
    places = (home / str(n) / name if n > 1 else home / name for n in count(1))
    return next(place for place in places if not is_taken(place))


def _photos(sources: Sequence[Path], reading: Reading) -> dict[Path, Path]:
    photos = {photo: name for source in sources for photo, name in photos_at(source).items()}

    def problem(photo: Path) -> str:
        try:
            load_image(photo, reading)
        except PatchpoolError as error:
            return str(error)
        return ""

    if problems := list(filter(None, parallel.imap(problem, photos))):
        raise PatchpoolError(f"Nothing was added, since these cannot be used:{bullets(problems)}")
    return photos


def _new(photos: Sequence[Path], present: dict[str, str | None], label: str | None) -> list[Path]:
    """The photos that the project lacks. `present` has the label of each file that it has."""
    by_content = {md5(photo): photo for photo in reversed(photos)}
    known = {photo: present[key] for key, photo in by_content.items() if present.get(key)}
    if label and (others := [f"{p} is {own!r}" for p, own in known.items() if own != label]):
        raise PatchpoolError(
            "Nothing was added, since the project has these under another label. To relabel "
            f"one, use `patchpool label` or `patchpool review`:{bullets(others)}"
        )
    had = known.keys() if label else {by_content[key] for key in by_content.keys() & present.keys()}
    return sorted(set(by_content.values()) - had)


def _home(listing: Listing, label: str | None) -> Path:
    """Where photos of `label` go: into its folder for training, or beside the other classes'."""
    if label is None:
        return listing.root / names.UNLABELLED
    for twins in names.near_twins([label, *(entry.label for entry in listing.entries)], "labels"):
        raise PatchpoolError(f"Use the project's own spelling: {twins}.")
    if listing.tables or listing.layout not in ("folders", "scene15"):
        return listing.root / ADDED / label
    training = [entry for entry in listing.entries if entry.part != "test"]
    homes = Counter(class_folder(entry, listing.root) or listing.root for entry in training)
    for home, _ in homes.most_common():
        if names.clean(home.name) == label:
            return home
    return (homes.most_common(1)[0][0].parent if homes else listing.root) / label


def _copy(photos: Mapping[Path, Path], home: Path, place: Place, label: str | None) -> list[Path]:
    if IMAGES.resolve() not in home.resolve().parents:
        raise PatchpoolError(f"{home} lies behind a link. Copy the photos there yourself.")
    copies, made = list[Path](), list[Path]()
    try:
        for photo, name in photos.items():
            numbered = (home / f"{name.stem}{f'-{n}' * (n > 1)}{name.suffix}" for n in count(1))
            free = (copy for copy in numbered if not copy.exists())
            copies.append(next(free) if label else free_name(home, name, Path.exists))
            made[:0] = [folder for folder in copies[-1].parents if not folder.exists()]
            copies[-1].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo, partial := home / ".partial")
            partial.replace(copies[-1])
        labels = {entry.file: entry.label for entry in list_images(place).entries}
        if any(labels.get(copy) != label for copy in copies):
            raise PatchpoolError(f"{home} would not be read as that class. Choose another label.")
    except BaseException:
        for file in (*copies, home / ".partial"):
            file.unlink(missing_ok=True)
        for folder in filter(Path.exists, made):
            folder.rmdir()
        raise
    return copies
