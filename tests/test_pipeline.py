"""Real DVC on a project with an entry in every section."""

import csv
import json
import shutil

import numpy as np
import pytest
import zarr
from PIL import Image

CHANGES = {
    "classifiers.sift_regions.C": (2, "classifiers@sift_regions"),
    "reductions.compact.select": (50, "reductions@compact classifiers@compact"),
    "fusions.fused.share": (0.4, "fusions@fused classifiers@fused"),
    "summaries.token.pooling": ("bilinear", "summaries@token fusions@fused classifiers@fused"),
    "aggregates.conv_vlad_fv.encoding": (
        "vlad",
        "aggregates@conv_vlad_fv reductions@compact classifiers@compact",
    ),
    "pooled.conv_regions.levels": ([2], "pooled@conv_regions classifiers@conv_regions"),
    "regions.sift.windows": (
        ["2x2"],
        REGIONS := "regions@sift words@sift pooled@sift_regions classifiers@sift_regions",
    ),
    "codes.sift.beta": (5, CODES := f"codes@sift {REGIONS}"),
    "dictionaries.sift.words": (
        12,
        WORDS := f"dictionaries@sift {CODES} aggregates@sift_fisher "
        "fusions@fused classifiers@fused",
    ),
    "sift.dense.root": (True, SIFT := f"sift@dense {WORDS}"),
    "activations.conv.size": (
        80,
        "activations@conv maps@conv summaries@token fusions@fused classifiers@fused "
        + (
            CONV := "dictionaries@conv codes@conv regions@conv words@conv pooled@conv_regions "
            "classifiers@conv_regions aggregates@conv_vlad_fv "
            "reductions@compact classifiers@compact"
        ),
    ),
    "split.seed": (1, f"split {WORDS} {CONV}"),
    "dataset.max_side": (
        80,
        f"dataset labels split {SIFT} activations@conv maps@conv summaries@token {CONV}",
    ),
}


@pytest.fixture(scope="module")
def changing(everything, tmp_path_factory):
    return everything.copy(tmp_path_factory.mktemp("changing") / "project")


@pytest.mark.parametrize("key", CHANGES)
def test_a_parameter_reruns_what_follows_it_and_changing_it_back_runs_nothing(changing, key):
    value, stages = CHANGES[key]
    before = changing.contents()
    changing.set(key, value)
    try:
        assert changing.repro() == {*stages.split(), "report"}
    finally:
        changing.run("git", "checkout", "params.yaml")
    assert changing.repro() == set()
    assert changing.contents() == before


def test_the_bytes_depend_on_neither_workers_nor_place(everything, tmp_path):
    other = everything.copy(tmp_path / "some other 'place' $HOME")
    shutil.rmtree(other.root / ".dvc/cache")
    (other.root / "dvc.lock").unlink()
    assert len(other.repro(PATCHPOOL_WORKERS="5")) == 26
    assert other.contents() == everything.contents()
    assert other.run("git", "status", "--porcelain") == ""


def test_nothing_learned_depends_on_the_test_images(everything, tmp_path, rng):
    other = everything.copy(tmp_path / "project")
    folders = sorted(other.root.glob("data/images/test/*"))
    for number, file in enumerate(sorted(other.root.glob("data/images/test/*/*"))):
        file.unlink()
        noise = Image.fromarray(rng.integers(256, size=(70, 110, 3), dtype=np.uint8))
        noise.save(folders[number % 2] / f"{number}.png")
    other.repro()

    def learned(repo):
        kinds = "dictionaries", "regions", "classifiers", "vectors"
        return {
            name: content
            for name, content in repo.contents().items()
            if name.split("/")[1] in kinds and name.split("/")[3] not in ("zarr.json", "vectors")
        }

    assert {name.split("/")[3] for name in learned(other)} >= {
        "centres",
        "cuts",
        "kept",
        "share",
        "C",
    }
    assert learned(other) == learned(everything)
    assert other.contents("fused.zarr") != everything.contents("fused.zarr")


def test_every_store_opens_with_plain_zarr(everything):
    stores = list(everything.root.glob("data/[!.]*/**/*.zarr"))
    assert len(stores) == 30
    for path in stores:
        group = zarr.open(path, mode="r")
        assert group.attrs["format"] == 2
        assert any(isinstance(member, zarr.Array) for _, member in group.members(max_depth=None))


def test_the_metrics_have_their_public_names_and_agree_with_the_predictions(everything):
    metrics = json.loads((everything.root / "results/sift_regions/metrics.json").read_text())
    figures = {
        f"{name}{std}" for name in ("accuracy", "mean_class_accuracy") for std in ("", "_std")
    }
    assert metrics.keys() >= figures | {
        "dimension",
        "dpd",
        "n_train",
        "n_test",
        "n_test_copies",
        "n_skipped",
    }
    assert (metrics["dimension"], metrics["n_train"], metrics["n_test"]) == (2 * 16 * 5, 60, 30)
    with (everything.root / "results/sift_regions/predictions.csv").open() as file:
        right = [row["label"] == row["predicted"] for row in csv.DictReader(file)]
    assert metrics["accuracy"] == pytest.approx(np.mean(right), abs=1e-6)
