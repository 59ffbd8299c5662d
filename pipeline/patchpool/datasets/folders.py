"""Labels and parts from the names of folders.

A folder is a class unless it is a part of a split, says that it is unsorted, or only wraps others.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from patchpool.datasets import names
from patchpool.datasets.files import children
from patchpool.datasets.listing import Entry
from patchpool.errors import PatchpoolError, bullets


@dataclass(eq=False)
class Folder:
    """A folder that has images in it, or in folders below."""

    path: Path
    images: list[Path] = field(default_factory=list)
    folders: dict[str, "Folder"] = field(default_factory=dict)

    @classmethod
    def holding(cls, root: Path, images: Iterable[Path]) -> "Folder":
        top, depth = cls(root), len(root.parts)
        for image in images:
            folder = top
            for name in image.parts[depth:-1]:
                if name not in folder.folders:
                    folder.folders[name] = cls(folder.path / name)
                folder = folder.folders[name]
            folder.images.append(image)
        return top

    def all_images(self) -> list[Path]:
        return self.images + [i for folder in self.folders.values() for i in folder.all_images()]

    def sorted_folders(self) -> list["Folder"]:
        return [folder for name, folder in self.folders.items() if not names.says_unsorted(name)]

    def parts(self) -> dict["Folder", str]:
        """The folders in this one that are parts of a split.

        `seg_train` is one beside `seg_test`, but `bullet_train` is none beside `test_tube`.
        """
        named = {f: names.part_in(f.path.name) for f in self.sorted_folders()}
        fellows = defaultdict[str, set[str]](set)
        for part, rest in named.values():
            fellows[rest] |= {part} - {""}

        def is_part(folder: Folder, rest: str) -> bool:
            others = [other for other in named if other is not folder]
            beside = {name for other in others for name in (other.path.name, *other.folders)}
            return (
                len(fellows[rest]) > 1
                or names.is_never_a_class(folder.path.name)
                or len(folder.folders.keys() & beside) > 1  # It repeats the classes beside it.
                or not others
            )

        return {f: part for f, (part, rest) in named.items() if part and is_part(f, rest)}


def list_folders(top: Folder) -> list[Entry]:
    """The images that lie in class folders."""
    classes = list(_classes(top, ""))
    if twins := names.near_twins((names.clean(f.path.name) for f, _ in classes), "folders"):
        raise PatchpoolError(
            f"In {top.path}, merge the folders that mean one class, or else rename one:"
            + bullets(twins)
        )
    trained = {names.clean(folder.path.name) for folder, part in classes if part in ("", "train")}
    entries = []
    for folder, part in classes:
        label = names.clean(folder.path.name)
        if trained and label not in trained and sum(other == part for _, other in classes) == 1:
            continue  # As in test/unknown/: loaders want a folder around unlabelled photos too.
        inner = {} if part or len(folder.parts()) < 2 else folder.parts()
        sides = {image: side for below, side in inner.items() for image in below.all_images()}
        entries += [Entry(image, label, sides.get(image, part)) for image in folder.all_images()]
    return entries


def shared_subfolders(top: Folder) -> list[str]:
    """The folders that every class has in it, if there are several: perhaps the real classes."""
    classes = [folder for folder, _ in _classes(top, "")]
    inner = [set() if folder.parts() else folder.folders.keys() for folder in classes]
    shared = sorted(set.intersection(*map(set, inner))) if inner else []
    return shared if len(shared) > 1 else []


def parts_of_images(folder: Folder) -> dict[Path, str]:
    """The part of each image that lies in a part's folder."""
    parts, found = folder.parts(), dict[Path, str]()
    for inner in folder.folders.values():
        found |= (
            dict.fromkeys(inner.all_images(), parts[inner])
            if inner in parts
            else parts_of_images(inner)
        )
    return found


def empty_classes(entries: Iterable[Entry], root: Path) -> list[Path]:
    """Folders beside the training classes that have nothing in them."""
    homes = {class_folder(entry, root) for entry in entries if entry.part != "test"}
    return sorted(
        Path(child)
        for parent in {home.parent for home in homes if home}
        for child in children(parent)
        if child.is_dir() and not children(child.path) and _may_be_a_class(child.name)
    )


def class_folder(entry: Entry, root: Path) -> Path | None:
    """The folder above a photo that is named as its label."""
    steps = entry.file.parts
    for depth in range(len(steps) - 1, len(root.parts), -1):
        if names.clean(steps[depth - 1]) == entry.label:
            return Path(*steps[:depth])
    return None


def _may_be_a_class(name: str) -> bool:
    return not (names.says_unsorted(name) or names.part_named(name))


def _classes(folder: Folder, part: str) -> Iterator[tuple[Folder, str]]:
    """The class folders at or below `folder`, each with its part."""
    parts = folder.parts()
    rest = [inner for inner in folder.sorted_folders() if inner not in parts]
    if part and len(parts) + len(rest) > 1:  # Within a part, `train` can only be a class.
        rest += [inner for inner in parts if not inner.folders and _is_vehicle(inner)]
        parts = {inner: side for inner, side in parts.items() if inner not in rest}
    found = [one for inner, side in parts.items() for one in _classes(inner, part or side)]
    if rest and any(side == "train" for _, side in found) and not part:
        raise PatchpoolError(
            f"{rest[0].path} holds images but lies beside {next(iter(parts)).path.name}/, so it is "
            "neither a class nor a part of the split. Move it into a part, move it away, or "
            "rename it to `unlabelled`."
        )
    for inner in rest:
        if len(repeated := inner.folders.keys() & {other.path.name for other in rest}) > 1:
            raise PatchpoolError(
                f"{inner.path} has the folders {' and '.join(sorted(repeated)[:2])} again, so it "
                "is no class. Move its photos into the classes beside it, or move it away."
            )
    yield from found
    if len(rest) == 1 and _only_wraps(rest[0], part):
        yield from _classes(rest[0], part)
    else:
        yield from ((inner, part) for inner in rest)


def _is_vehicle(folder: Folder) -> bool:
    return not names.is_never_a_class(folder.path.name)


def _only_wraps(lone: Folder, part: str) -> bool:
    """Whether a folder with no other beside it is no class."""
    has_only_folders = len(lone.images) < len(lone.all_images()) / 2
    is_class_of_its_part = part and len(lone.folders) < 2
    return names.says_nothing(lone.path.name) or (has_only_folders and not is_class_of_its_part)
