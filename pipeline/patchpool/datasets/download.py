"""Fetching a benchmark's official archives, verified by checksum."""

import shutil
import tarfile
from pathlib import Path

import pooch

from patchpool.errors import PatchpoolError

_CALTECH = "https://data.caltech.edu/records"
_DOGS = "http://vision.stanford.edu/aditya86/ImageNetDogs"
_OXFORD = "https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/archives"

ARCHIVES = {
    "cub": {
        f"{_CALTECH}/65de6-vp158/files/CUB_200_2011.tgz": (
            "sha256:0c685df5597a8b24909f6a7c9db6d11e008733779a671760afef78feb49bf081"
        )
    },
    "aircraft": {f"{_OXFORD}/fgvc-aircraft-2013b.tar.gz": "md5:d4acdd33327262359767eeaa97a4f732"},
    "dogs": {
        f"{_DOGS}/images.tar": (
            "sha256:a443fc2f9a851aa1a7b8e4fa4af94b8459fce2c9f5a2f4dd4669cf9673a4ec58"
        ),
        f"{_DOGS}/lists.tar": (
            "sha256:34b47cacd9a98b5d150e084f24d29391c084c55272295ec65c85651bc35f4d6c"
        ),
    },
    "caltech101": {
        f"{_CALTECH}/mzrjq-6wc02/files/caltech-101.zip": (
            "sha256:331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91"
        )
    },
    "caltech256": {
        f"{_CALTECH}/nyy15-4j048/files/256_ObjectCategories.tar": (
            "md5:67b4f42ca05d46448c6bb8ecd2220f6d"
        )
    },
}


def download(benchmark: str, destination: Path, scratch: Path, mirror: str | None = None) -> None:
    """Unpack `benchmark` into `destination`. `mirror` is an address that holds the same files."""
    unpacked = scratch / "unpacked"
    shutil.rmtree(unpacked, ignore_errors=True)
    for address, known_hash in ARCHIVES[benchmark].items():
        name = address.rpartition("/")[2]
        address = f"{mirror.rstrip('/')}/{name}" if mirror else address
        try:
            archive = pooch.retrieve(address, known_hash, name, scratch, progressbar=True)
        except (OSError, ValueError) as error:
            raise PatchpoolError(
                f"Downloading {address} failed: {error}\nTry again, name a `mirror`, or unpack "
                "your own copy and point `dataset.path` at it."
            ) from None
        _unpack(Path(archive), unpacked)
    for inner in unpacked.glob("*/101_ObjectCategories.tar.gz"):
        _unpack(inner, unpacked)
        shutil.rmtree(inner.parent)
    destination.parent.mkdir(parents=True, exist_ok=True)
    unpacked.rename(destination)


def _unpack(archive: Path, folder: Path) -> None:
    if archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        with tarfile.open(archive) as tar:
            # The checksum has vouched for the archive. Python has this filter from 3.11.4 on.
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)
