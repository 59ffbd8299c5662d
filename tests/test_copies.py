"""Near copies are found, and look-alikes are not."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from patchpool import Project
from patchpool.datasets.copies import find_copies, thumbnail
from patchpool.datasets.synthetic import generate
from patchpool.kernels.alignment import align
from patchpool.project.recipes import RECIPES, load_recipe
from support.projects import SMALL, Repo, write_photos

EDITS = {
    "re-saved": lambda image: image,
    "resized": lambda image: image.resize((100, 120)),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "transposed": lambda image: image.transpose(Image.Transpose.TRANSVERSE),
    "shifted": lambda image: image.crop((4, 2, image.width - 1, image.height - 3)),
    "grey": lambda image: image.convert("L"),
}


def as_jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=70)
    return Image.open(buffer).copy()


def copies_among(images):
    return find_copies(np.array(list(map(thumbnail, images))), images.__getitem__).tolist()


@pytest.fixture(scope="module")
def scenes():
    return [picture.image for picture in generate(classes=2, per_class=20, size=160)]


@pytest.mark.parametrize("edit", EDITS)
def test_each_copy_joins_its_photo_and_no_other(scenes, edit):
    copies = [as_jpeg(EDITS[edit](image)) for image in scenes]
    assert copies_among(scenes + copies) == 2 * list(range(len(scenes)))


def test_copies_are_found_among_more_images_than_a_leaf_holds(rng):
    images = [
        Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8)).resize((48, 48))
        for _ in range(3000)
    ]
    found = copies_among(images + [as_jpeg(ImageOps.flip(image)) for image in images[:200]])
    assert found == [*range(3000), *range(200)]


def test_frames_from_a_fixed_camera_stay_apart_and_their_copies_do_not(scenes, rng):
    frames = []
    for place in range(100):  # A small animal crosses the scene.
        frame = scenes[0].copy()
        ImageDraw.Draw(frame).circle((20 + 13 * (place % 10), 20 + 13 * (place // 10)), 4, "black")
        frames.append(frame)
    assert copies_among(frames + list(map(as_jpeg, frames[:20]))) == [*range(100), *range(20)]


def test_frames_that_differ_only_by_noise_do_not_chain(scenes, rng):
    noisy = (scenes[0] + rng.normal(0, 6, (160, 160, 3)) for _ in range(100))
    found = copies_among([Image.fromarray(frame.clip(0, 255).astype(np.uint8)) for frame in noisy])
    assert np.bincount(found).max() <= 3


def test_blank_images_and_other_colours_are_no_copies(scenes):
    grey = scenes[0].convert("L")
    tinted = [Image.merge("YCbCr", (grey, *[grey.point(lambda _, v=v: v)] * 2)) for v in (112, 144)]
    blank = [Image.new("L", (50, 50), shade) for shade in (0, 1, 255)]
    assert copies_among([image.convert("RGB") for image in tinted] + blank) == [0, 1, 2, 3, 4]
    assert copies_among(blank[:1]) == [0]


@pytest.mark.parametrize("seed", range(5))
def test_alignment_recovers_a_known_crop(scenes, seed):
    left, top, right, bottom = np.random.default_rng(seed).uniform(0, 0.04, 4)
    box = np.array([left, top, 1 - right, 1 - bottom]) * 160
    grey = scenes[seed].convert("L")
    part, whole = (np.asarray(grey.resize((32, 32), box=b), np.float32) for b in (tuple(box), None))
    warp = align(part, whole, np.array([0, 0, 0, 0, 1, 0], float))
    expected = (left - right) / 2, -left - right, (top - bottom) / 2, -top - bottom
    np.testing.assert_allclose(warp[:4], expected, atol=0.004)


def test_copies_share_their_side_and_fold_or_are_counted(pictures, tmp_path):
    photos = write_photos(tmp_path / "photos", pictures)
    for file in sorted(photos.glob("*/*")):
        ImageOps.mirror(Image.open(file)).save(file.with_suffix(".jpg"), quality=80)
    repo = Repo.create(tmp_path / "project", photos, *SMALL, "--set", "split.repeats=2")
    repo.repro()
    project = Project(repo.root)
    order = np.argsort(project.paths)
    for name in ("train", "fold"):
        sides = project.store("split/split").read(name)[:, order]
        np.testing.assert_array_equal(sides[:, ::2], sides[:, 1::2])
    assert "90 photos occur more than once" in (repo.root / "results/report.html").read_text()

    with (repo.root / "data/images/labels.csv").open("w") as table:
        rows = [
            (path, path.split("/")[0], "test" if path.endswith("0.jpg") else "train")
            for path in project.paths
        ]
        csv.writer(table).writerows([("path", "label", "split"), *rows])
    repo.set("split.repeats", 1)
    repo.repro("classifiers@spm")
    assert json.loads((repo.root / "results/spm/metrics.json").read_text())["n_test_copies"] == 9
    assert "flatter these: 9" in repo.run("patchpool", "results")


def test_only_the_papers_recipes_keep_to_exact_copies():
    exact = {name for name in RECIPES if load_recipe(name)["split"]["copies"] == "exact"}
    assert exact == {name for name in RECIPES if name.startswith(("xu2020", "zhang2017"))}
