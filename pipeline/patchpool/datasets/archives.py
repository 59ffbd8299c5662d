"""Reading .zip archives of photos as if they had been unpacked."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from patchpool.datasets.files import files_under, is_clutter
from patchpool.errors import PatchpoolError


def is_archive(file: Path) -> bool:
    return file.suffix.lower() == ".zip" and file.is_file()


@contextmanager
def unpacked(place: Path, beside: Path | None = None) -> Iterator[Path]:
    """`place` itself, unless it is or holds archives: then a copy in which they are folders.

    The copy lies in `beside`. An archive next to a folder of its name counts as unpacked already.
    """
    files = files_under(place) if place.is_dir() else [place]
    packed = [file for file in files if is_archive(file) and file != place]
    packed = [file for file in packed if not file.with_suffix("").exists()]
    if not packed and not is_archive(place):
        yield place
        return
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=beside) as scratch:
        copy = Path(scratch, place.name)
        if is_archive(place):
            _unpack(place, copy)
        else:
            for file in files:
                (target := copy / file.relative_to(place)).parent.mkdir(parents=True, exist_ok=True)
                if file in packed:
                    _unpack(file, target.with_suffix(""), without=file.stem)
                else:
                    shutil.copyfile(file, target)
        try:
            yield copy
        except PatchpoolError as error:
            raise PatchpoolError(str(error).replace(str(copy), str(place))) from None


def _unpack(archive: Path, folder: Path, without: str = "") -> None:
    """Members whose paths start with the folder `without` lose that step."""
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(archive, metadata_encoding="utf-8") as members:
            if sum(m.file_size for m in members.infolist()) > shutil.disk_usage(folder).free // 2:
                raise PatchpoolError(f"The disk has too little room to unpack {archive}.")
            for member in members.infolist():
                path = PureWindowsPath(member.filename)  # Knows both kinds of slash.
                if path.anchor or ".." in path.parts:
                    raise PatchpoolError(f"{archive} has a file outside its own folder: {path}")
                if not member.filename.endswith(("/", "\\")) and not any(
                    map(is_clutter, path.parts)
                ):
                    target = folder.joinpath(*path.parts[path.parts[:-1][:1] == (without,) :])
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with members.open(member) as source, target.open("xb") as copy:
                        shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeError, FileExistsError) as error:
        raise PatchpoolError(
            f"{archive} cannot be unpacked ({error}). Unpack it yourself, and give the folder."
        ) from None
