"""Decoding every listed file once: to find the broken ones, and to identify the rest by pixels."""

import io
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from patchpool.datasets.copies import THUMB, find_copies, thumbnail
from patchpool.datasets.decode import Reading, decode, digest
from patchpool.datasets.files import md5
from patchpool.datasets.listing import Entry
from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.runtime import parallel
from patchpool.runtime.progress import track

log = logging.getLogger(__name__)


class Accepted(NamedTuple):
    """A good image. Accepted images sort by pixels, whatever their names."""

    digest: bytes
    label: str
    entry: Entry
    md5: str
    """Of the original file."""
    plain_file: Path
    """A file that opens as exactly those pixels: the original, or else a PNG made from it."""
    checksum: bytes
    thumbnail: bytes
    spare_bands: int

    def content(self) -> bytes:
        content = self.plain_file.read_bytes()
        if xxhash.xxh3_64_digest(content) != self.checksum:
            raise changed(self.entry.file)
        return content


def changed(file: Path) -> PatchpoolError:
    return PatchpoolError(
        f"{file} changed while the images were being read. Run `dvc repro` again."
    )


def take_in(
    entries: Sequence[Entry], reading: Reading, banner: int, scratch: Path
) -> tuple[list[Accepted], dict[Path, str]]:
    """The good images, sorted, and what is wrong with each of the others."""

    def examine(index: int) -> Accepted | str:
        entry = entries[index]
        try:
            file, content = entry.file, entry.file.read_bytes()
            image, is_plain, _, spare_bands = decode(content, reading, banner)
        except OSError as error:
            return f"it cannot be read ({error.strerror})"
        except PatchpoolError as error:
            return str(error)
        key = md5(content)
        if not is_plain:
            image.info.clear()
            image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
            file, content = scratch / f"{index}.png", buffer.getvalue()
            file.write_bytes(content)
        checksum, small = xxhash.xxh3_64_digest(content), thumbnail(image).tobytes()
        return Accepted(digest(image), entry.label, entry, key, file, checksum, small, spare_bands)

    pieces = parallel.pieces(len(entries), 16)
    batches = parallel.imap(lambda piece: list(map(examine, range(len(entries))[piece])), pieces)
    verdicts = [verdict for batch in track(batches, "images", len(pieces)) for verdict in batch]
    broken = {e.file: v for e, v in zip(entries, verdicts, strict=True) if isinstance(v, str)}
    accepted = sorted(verdict for verdict in verdicts if isinstance(verdict, Accepted))
    _warn_of_conflicts(accepted)
    if banded := [image.entry.file for image in accepted if image.spare_bands]:
        log.warning(
            "There are further bands in %s, such as %s. The first are used; choose others with "
            "`dataset.bands`.",
            *(counted(len(banded), "image"), banded[0]),
        )
    return accepted, broken


def near_copies(images: Sequence[Accepted]) -> np.ndarray:
    """For each of some distinct images, the first that it is a near copy of, or else itself."""
    thumbnails = np.frombuffer(b"".join(image.thumbnail for image in images), np.uint8)
    return find_copies(
        thumbnails.reshape(-1, THUMB, THUMB),
        lambda at: Image.open(io.BytesIO(images[at].content())),
    )


def _warn_of_conflicts(images: Sequence[Accepted]) -> None:
    copies = defaultdict(list)
    for image in (image for image in images if image.label):
        copies[image.digest].append(image.entry)
    conflicts = [
        " = ".join(f"{entry.file} ({entry.label})" for entry in entries)
        for entries in copies.values()
        if len({entry.label for entry in entries}) > 1
    ]
    if conflicts:
        log.warning(
            "The same photo has two labels, so one of them always counts as a mistake. "
            "Remove the wrong one:%s",
            bullets(conflicts),
        )
