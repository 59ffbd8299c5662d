"""From the section `dataset` to a list of files, with their labels."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from patchpool.datasets.benchmarks import LAYOUTS, recognise
from patchpool.datasets.files import files_under, is_image, is_table
from patchpool.datasets.folders import (
    Folder,
    class_folder,
    empty_classes,
    list_folders,
    shared_subfolders,
)
from patchpool.datasets.listing import Entry, Listing, Place, settle_parts
from patchpool.datasets.names import UNLABELLED, clean
from patchpool.datasets.table import Table, Tables, photos_spelled_out
from patchpool.errors import PatchpoolError, counted

ADDED = "added"
"""Class folders in here count whatever the layout. `patchpool add` uses it beside a table."""


def find_images(place: Place, files: Sequence[Path] | None = None) -> Listing:
    """`list_images`, for a folder that a classifier is to learn from."""
    listing = list_images(place, files)
    if listing.layout == "folders" and not listing.tables:
        for empty in empty_classes(listing.entries, listing.root):
            raise PatchpoolError(f"The class {empty} is empty. Add images, or remove the folder.")
    if not listing.entries and not listing.without_label:
        raise PatchpoolError(f"There are no images in {listing.root}.")
    return listing


def list_images(place: Place, files: Sequence[Path] | None = None) -> Listing:
    """What the folder holds, or what the given `files` in it do."""
    root = Path(place.path)
    if not root.is_dir():
        raise PatchpoolError(f"There is no folder {root}. Set `dataset.path` to your images.")
    files = files_under(root) if files is None else files
    for project in _projects(files):
        raise PatchpoolError(
            f"The project {project} lies inside the folder of photos, and would be taken for a "
            "class. Move the project out, or the photos into a folder of their own."
        )
    images = list(filter(is_image, files))
    listing, top = Listing(root, [], place.layout), Folder.holding(root, images)
    if place.layout == "folders" and not place.labels:
        listing.layout = recognise(root, files)
    if listing.layout in LAYOUTS:
        entries = LAYOUTS[listing.layout](root)
    else:
        entries = _from_tables(listing, top, files, place)
    if has_lists := bool(listing.tables) or listing.layout in LAYOUTS:
        entries += _added(root, images, entries)
    else:
        entries = list_folders(top)
        if shared := shared_subfolders(top):
            listing.notes.append(
                f"Every class has the folders {' and '.join(shared[:2])} in it. If those are the "
                "classes, bring them to the top, or give the labels in a table."
            )
    listing.entries = settle_parts([entry for entry in entries if entry.label])
    labelled, known = {entry.file for entry in listing.entries}, {*images, *listing.tables}
    rows = {entry.file: entry._replace(part="") for entry in entries}
    for image in (image for image in images if image not in labelled):
        if image in rows or not has_lists or image.is_relative_to(root / UNLABELLED):
            listing.unlabelled.append(rows.get(image, Entry(image, "")))
        else:
            listing.unlisted.append(image)
    listing.others = [file for file in files if file not in known]
    if archives := [file for file in listing.others if file.suffix.lower() == ".zip"]:
        listing.notes.append(f"To use the photos in {archives[0].name}, unpack it.")
    return listing


def find_by_table(table: Path, place: Place) -> Listing:
    """The photos that `table` names, wherever they are. Its folder is searched only if need be."""

    def among(files: Sequence[Path]) -> Listing:
        root = Path(os.path.commonpath([table.parent, *files]))
        named = replace(place, path=str(root), labels=table.relative_to(root).as_posix())
        return replace(find_images(named, files), unlisted=[], others=[])

    spelled_out = photos_spelled_out(table)
    with suppress(PatchpoolError):
        return among(spelled_out)
    projects = _projects(nearby := files_under(table.parent))
    nearby = [file for file in nearby if not any(map(file.is_relative_to, projects))]
    return among(list(dict.fromkeys([*nearby, *spelled_out])))


def _projects(files: Sequence[Path]) -> list[Path]:
    pipelines = (file for file in files if file.name == "dvc.yaml")
    return [file.parent for file in pipelines if (file.parent / "data/weights/published").exists()]


def _from_tables(listing: Listing, top: Folder, files: Sequence[Path], place: Place) -> list[Entry]:
    """The entries of the named table, or of those that lie in the folder. Notes which they are."""
    if place.labels == "folders":
        return []
    reader = Tables(top, place.columns)
    top = replace(top, folders={name: f for name, f in top.folders.items() if name != ADDED})
    if place.labels:
        file = Path(os.path.normpath(top.path / place.labels))
        if not (tables := reader.open(file)):
            raise PatchpoolError(
                f"{file} names no photo in {top.path}. It needs the columns `path` and `label`."
            )
    else:
        tables = reader.discover(list(filter(is_table, files)))
    labelled = [table for table in tables if table.has_labels]
    if tables and not labelled:
        _require_folders(tables, top, is_named=bool(place.labels))
        tables = [table for table in tables if len(table.columns.roles) > 1]  # Parts or groups.
        labels = {entry.file: entry.label for entry in list_folders(top)}
        entries = [row._replace(label=labels.get(row.file, "")) for row in reader.entries(tables)]
    else:
        entries = reader.entries(tables := labelled)
    if entries and not place.labels:
        entries += _sorted_since(entries, top, listing.notes)
    listing.tables = list(dict.fromkeys(table.file for table in tables))
    listing.notes += [
        f"Unused columns in {table.file.name}: {', '.join(unused)}. To keep the photos of one "
        "specimen or site on one side of splits, name its column in `dataset.columns.group`."
        for table in tables[:1]
        if (unused := [table.columns.headings[at] for at in table.columns.unused()])
    ]
    return entries


def _require_folders(tables: Sequence[Table], top: Folder, is_named: bool) -> None:
    """Tables without a label column are fine beside class folders, unless one could be it."""
    classes = {entry.label for entry in list_folders(top)}
    for table in tables:
        others = [set(table.columns.cells(at)) - {""} for at in table.columns.unused()]
        could_label = [cells for cells in others if 1 < len(cells) <= len(table.columns.rows) / 2]
        repeats_folders = any(cells <= classes for cells in could_label)
        if is_named or len(classes) < 2 or (could_label and not repeats_folders):
            raise table.needs_a_label_column()


def _sorted_since(entries: Sequence[Entry], top: Folder, notes: list[str]) -> list[Entry]:
    """If a table's photos lie in class folders too, the photos there that it has no row for."""
    labelled = [entry for entry in entries if entry.label]
    strays = [entry for entry in labelled if not class_folder(entry, top.path)]
    if 2 * len(strays) >= len(labelled):
        return []
    if strays:
        notes.append(
            f"The table and the folders disagree on {counted(len(strays), 'photo')}, such as "
            f"{strays[0].file.name}. The table counts."
        )
    listed = {entry.file for entry in labelled}
    return [entry for entry in list_folders(top) if entry.file not in listed]


def _added(root: Path, images: Sequence[Path], entries: Sequence[Entry]) -> list[Entry]:
    listed, depth = {entry.file for entry in entries if entry.label}, len(root.parts)
    return [
        Entry(image, clean(image.parts[depth + 1]))
        for image in images
        if image.parts[depth] == ADDED and len(image.parts) > depth + 2 and image not in listed
    ]
