"""Exported models, the command line that uses them, and a project's stores in Python."""

import csv
import io
import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import patchpool
from patchpool.errors import PatchpoolError
from support.projects import run


@pytest.fixture(scope="module")
def model(small, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "my model"
    small.run("patchpool", "export", "regions", "-o", path)
    return path


@pytest.mark.parametrize("name", ["sift_regions", "conv_regions", "compact", "fused"])
def test_an_exported_model_labels_as_the_pipeline_did(everything, photos, tmp_path, name):
    everything.run("patchpool", "export", name, "-o", tmp_path / "model")
    output = run(photos, "patchpool", "predict", tmp_path / "model", "test")
    found = {row["path"]: row for row in csv.DictReader(io.StringIO(output))}
    with (everything.root / f"results/{name}/predictions.csv").open() as file:
        expected = {row["path"]: row for row in csv.DictReader(file)}
    assert {path: row["label"] for path, row in found.items()} == {
        path: row["predicted"] for path, row in expected.items()
    }
    for path, row in expected.items():
        assert float(found[path]["score"]) == pytest.approx(float(row["score"]), abs=2e-4)


@pytest.mark.parametrize("name", ["sift_regions", "compact", "fused"])
def test_refitting_learns_from_the_test_images_too(everything, photos, name):
    files = sorted(photos.glob("test/*/*"))

    def belief(refit):
        model = patchpool.Project(everything.root).model(name, refit)
        own = [model.classes.index(file.parent.name) for file in files]
        return model.predict_proba(files)[np.arange(len(files)), own].mean()

    assert belief(refit=True) > belief(refit=False)


def test_a_sift_model_needs_neither_dvc_nor_zarr_nor_torch(model, photos):
    script = "import patchpool, sys; patchpool.load(sys.argv[1]).predict(sys.argv[2:])"
    script += "; print(*sys.modules)"
    loaded = run(photos, sys.executable, "-c", script, model, next(photos.glob("test/*/*"))).split()
    assert "numba" in loaded
    assert not {"dvc", "zarr", "torch", "sklearn"} & set(loaded)


def test_top_k_as_json(model, photos):
    output = run(photos, "patchpool", "predict", model, "test/grid_high", "-k", 9, "--json")
    rows = list(map(json.loads, output.splitlines()))
    assert len(rows) == 10 * 3
    scores = [row["score"] for row in rows[:3]]
    assert (scores, sum(scores)) == (sorted(scores, reverse=True), pytest.approx(1, abs=1e-3))


def test_odd_images_get_labels_and_broken_ones_a_message(model, tmp_path):
    for name, size in {"=dot.png": (1, 1), "thin.png": (900, 1), "blank.png": (50, 50)}.items():
        Image.new("L", size).save(tmp_path / name)
    (tmp_path / "broken.jpg").write_text("?")
    table, _, message = run(tmp_path, "patchpool", "predict", model, ".", ok=False).partition(
        "ERROR"
    )
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [row["path"] for row in rows] == ["'=dot.png", "blank.png", "thin.png"]
    assert all(1 / 3 <= float(row["score"]) <= 1 for row in rows)
    assert "broken.jpg: it is no image" in message


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-9] + bytes(9), lambda b: b"text"]
)
def test_a_damaged_model_is_refused(model, tmp_path, damage):
    (tmp_path / "model").write_bytes(damage(model.read_bytes()))
    with pytest.raises(PatchpoolError, match=r"damaged"):
        patchpool.load(tmp_path / "model")


@pytest.mark.parametrize(
    "header",
    ["[]", "{}", '{"format": "1"}', '{"format": 1, "checksum": 0, "model": 7}', "[" * 9999],
)
def test_an_altered_header_is_refused(tmp_path, header):
    save_file({}, tmp_path / "model", {"patchpool": header})
    with pytest.raises(PatchpoolError, match="damaged"):
        patchpool.load(tmp_path / "model")


def test_export_replaces_only_a_model(small, model, tmp_path):
    assert "Did you mean 'spm'" in small.run("patchpool", "export", "smp", "-o", "model", ok=False)
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "patchpool"\n')
    save_file({}, tmp_path / "tuned", {"patchpool": '{"format": 1, "made_from": {}}'})
    for other in (*tmp_path.iterdir(), tmp_path):
        output = small.run("patchpool", "export", "spm", "-o", other, ok=False)
        assert "is not a patchpool model" in output
    small.run("patchpool", "export", "spm", "-o", shutil.copy(model, tmp_path))


def test_images_may_come_as_a_service_gets_them(model, photos):
    model, file = patchpool.load(model), next(photos.glob("test/*/*"))
    content = file.read_bytes()
    with file.open("rb") as opened:
        sources = [
            file,
            content,
            bytearray(content),
            memoryview(content),
            io.BytesIO(content),
            opened,
        ]
        for _ in range(2):
            assert np.ptp(model.predict_proba(sources), axis=0).max() < 1e-6
    with pytest.raises(PatchpoolError, match="no image"):
        model.predict([b"text"])
    assert len(repr(model)) < 200
    assert "grid_high" in repr(model)


@pytest.mark.parametrize(
    "one", [np.zeros((90, 80)), np.zeros((90, 80, 3)), np.zeros((3, 90, 80)), b"?", io.BytesIO()]
)
def test_one_image_is_not_taken_apart(model, one):
    with pytest.raises(PatchpoolError, match="Pass a list"):
        patchpool.load(model).predict(one)


def test_explain_draws_a_picture_and_spares_the_photo(model, photos, tmp_path):
    shutil.copy(next(photos.glob("test/*/*")), tmp_path / "photo.png")
    for _ in range(2):
        run(tmp_path, "patchpool", "explain", model, "photo.png", "-o", "why.png")
    assert Image.open(tmp_path / "why.png").size == (776, 416)
    run(tmp_path, "patchpool", "explain", model, "photo.png", "-o", "photo.png", ok=False)
    (tmp_path / "notes.txt").write_text("patchpool explain is a command")
    run(tmp_path, "patchpool", "explain", model, "photo.png", "-o", "notes.txt", ok=False)


def test_stores_are_read_by_sample_even_when_not_checked_out(repo, photos):
    shutil.rmtree(repo.root / "data/vectors")
    project = patchpool.Project(repo.root)
    [(train, test)] = project.splits
    assert all(path.startswith("test/") for path in project.paths[test])
    assert [path.split("/")[1] for path in project.paths] == project.labels.tolist()
    np.testing.assert_array_equal(project.image(7), Image.open(photos / project.paths[7]))
    expected = patchpool.DenseSift(root=True).transform([project.image(7)])[0]
    np.testing.assert_array_equal(
        project.grids("descriptors/dense", 7)[0][0].values, expected[0][0].values
    )
    assert project.store("dictionaries/words").array("centres").shape == (1, 32, 128)

    classifier, test = project.store("classifiers/spm"), test[::-1]
    scores = project.vectors("spm", test) @ classifier.read("weights", 0).T + classifier.read(
        "biases", 0
    )
    expected = project.model("spm").predict([photos / path for path in project.paths[test]])
    assert np.unique(project.labels[train])[scores.argmax(axis=1)].tolist() == expected


def test_each_image_is_encoded_once(model, photos, monkeypatch):
    model, calls = patchpool.load(model), []
    coder = model.graph["codes/lsac"].step
    monkeypatch.setattr(
        coder, "transform", lambda *x, own=coder.transform: calls.append(1) or own(*x)
    )
    assert len(model.predict(sorted(photos.glob("test/grid_high/*")))) == len(calls) == 10
