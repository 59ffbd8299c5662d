"""Miniatures of each benchmark, in its official layout."""

import hashlib
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from patchpool.datasets import download
from patchpool.datasets.benchmarks import BANNERS, LAYOUTS
from patchpool.datasets.decode import Reading
from patchpool.datasets.find import list_images
from patchpool.datasets.intake import take_in
from patchpool.datasets.listing import Entry, Place
from patchpool.errors import PatchpoolError


def cars(*rows):
    return {"annotations": np.array(list(rows), [("class", "O"), ("fname", "O")])}


MINIATURES = {
    "cub": (
        {
            "CUB_200_2011/images.txt": "1 001.Gull/a.jpg\n2 002.Tern/b.jpg\n",
            "CUB_200_2011/train_test_split.txt": "2 1\n1 0\n3 1\n",
        },
        [
            ("CUB_200_2011/images/001.Gull/a.jpg", "001.Gull", "test"),
            ("CUB_200_2011/images/002.Tern/b.jpg", "002.Tern", "train"),
        ],
    ),
    "aircraft": (
        {
            "f/data/images_variant_trainval.txt": "0012 F/A-18\n",
            "f/data/images_variant_test.txt": "0034 Falcon 900\n",
        },
        [
            ("f/data/images/0012.jpg", "F/A-18", "train"),
            ("f/data/images/0034.jpg", "Falcon 900", "test"),
        ],
    ),
    "cars": (
        {
            "devkit/cars_meta.mat": {"class_names": np.array(["Ram C/V", "Audi"], object)},
            "devkit/cars_train_annos.mat": cars((2, "1.jpg"), (1, "2.jpg")),
            "cars_test_annos_withlabels.mat": cars((1, "1.jpg"), (2, "2.jpg")),
        },
        [
            ("cars_train/1.jpg", "Audi", "train"),
            ("cars_train/2.jpg", "Ram C/V", "train"),
            ("cars_test/1.jpg", "Ram C/V", "test"),
            ("cars_test/2.jpg", "Audi", "test"),
        ],
    ),
    "dogs": (
        {
            "Images/": "",
            "train_list.mat": {
                "file_list": np.array([["n1-Shih-Tzu/a.jpg"], ["n2-pug/b.jpg"]], object)
            },
            "test_list.mat": {"file_list": np.array([["n2-pug/c.jpg"], ["n2-pug/d.jpg"]], object)},
        },
        [
            ("Images/n1-Shih-Tzu/a.jpg", "Shih-Tzu", "train"),
            ("Images/n2-pug/b.jpg", "pug", "train"),
            ("Images/n2-pug/c.jpg", "pug", "test"),
            ("Images/n2-pug/d.jpg", "pug", "test"),
        ],
    ),
    "caltech256": (
        dict.fromkeys(
            [
                "256/001.ak47/1.jpg",
                "256/056.dog/2.jpg",
                "256/056.dog/greg/3.jpg",
                "256/056.dog/RENAME2",
            ],
            "",
        ),
        [("256/001.ak47/1.jpg", "001.ak47", ""), ("256/056.dog/2.jpg", "056.dog", "")],
    ),
    "corel": (
        dict.fromkeys(["db/0.jpg", "db/100.jpg", "db/99.jpg"], ""),
        [("db/0.jpg", "africa", ""), ("db/100.jpg", "beach", ""), ("db/99.jpg", "africa", "")],
    ),
}


@pytest.mark.parametrize("layout", MINIATURES)
def test_layouts(tmp_path, layout):
    files, expected = MINIATURES[layout]
    with pytest.raises(PatchpoolError, match=r"Point `dataset\.path` at the unpacked"):
        LAYOUTS[layout](tmp_path)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            (tmp_path / name).mkdir()
        elif name.endswith(".mat"):
            savemat(tmp_path / name, content)
        else:
            (tmp_path / name).write_text(content)
    found = [
        (e.file.relative_to(tmp_path).as_posix(), e.label, e.part)
        for e in LAYOUTS[layout](tmp_path)
    ]
    assert found == expected
    if layout in ("cub", "aircraft", "cars", "dogs"):
        listing = list_images(Place(path=str(tmp_path)))
        assert (listing.layout, listing.entries) == (layout, LAYOUTS[layout](tmp_path))


def test_aircraft_lose_their_banner(tmp_path):
    Image.new("RGB", (90, 80)).save(tmp_path / "a.jpg")
    [image], _ = take_in([Entry(tmp_path / "a.jpg", "a")], Reading(), BANNERS["aircraft"], tmp_path)
    assert Image.open(image.plain_file).size == (90, 60)


@pytest.fixture
def mirror(tmp_path):
    """A server on this machine, with Caltech-101's archive within an archive."""
    for label in ("BACKGROUND_Google", "ant"):
        (tmp_path / "101_ObjectCategories" / label).mkdir(parents=True)
        (tmp_path / "101_ObjectCategories" / label / "1.jpg").touch()
    inner = tmp_path / "caltech-101/101_ObjectCategories"
    shutil.make_archive(inner, "gztar", tmp_path, "101_ObjectCategories")
    shutil.make_archive(tmp_path / "served/caltech-101", "zip", tmp_path, "caltech-101")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_verified_and_unpacked(mirror, tmp_path, monkeypatch):
    extract = tarfile.TarFile.extractall  # Python 3.11.2's takes no `filter`.
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda tar, folder: extract(tar, folder))
    fetch = partial(download.download, "caltech101", tmp_path / "out", tmp_path / "scratch", mirror)
    with pytest.raises(PatchpoolError, match="does not match"):
        fetch()
    assert not (tmp_path / "out").exists()

    checksum = hashlib.sha256((tmp_path / "served/caltech-101.zip").read_bytes()).hexdigest()
    monkeypatch.setitem(download.ARCHIVES, "caltech101", {f"{mirror}/caltech-101.zip": checksum})
    fetch()
    assert [entry.label for entry in LAYOUTS["caltech101"](tmp_path / "out")] == [
        "BACKGROUND_Google",
        "ant",
    ]
