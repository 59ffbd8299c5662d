"""The default recipe on a CPU, and models that leave their project."""

import csv
import io
import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator
from PIL import Image

import patchpool
from patchpool.backbones import conversion
from patchpool.backbones.looks import Look
from patchpool.kernels.normalise import unit_length
from patchpool.tracing.arrays import graph_for, traced
from patchpool.tracing.pixels import resized
from support.projects import run

DINO = {"backbone": "vit_small_patch14_dinov2.lvd142m", "layer": -2, "token_layer": -1, "size": 224}


def test_nothing_contacts_anyone(best, photos):
    run(photos, "patchpool", "predict", best.model, "test/grid_high", **best.watched)
    assert not best.contacts.exists(), best.contacts.read_text()
    script = "import socket\ntry: socket.getaddrinfo('127.0.0.1', 1)\nexcept OSError: pass"
    run(photos, sys.executable, "-c", script, **best.watched)
    assert "127.0.0.1" in best.contacts.read_text()  # So the watch was awake.
    best.contacts.unlink()


@pytest.mark.parametrize("is_transformer", [True, False])
def test_openvino_describes_as_torch_does(
    best, pictures, tiny_weights, monkeypatch, is_transformer
):
    monkeypatch.setenv("PATCHPOOL_CACHE", best.watched["PATCHPOOL_CACHE"])
    options = DINO if is_transformer else {"backbone": "test_resnet", "weights": tiny_weights}
    extractor = patchpool.Activations(**options, framing="keep", precision="float32", salience=True)
    image = pictures[0].image.resize((200, 120))
    [[[found]]] = extractor.transform([image])
    assert extractor._step(patchpool.estimators.activations.Backbone).runner.name == "openvino"
    monkeypatch.setenv("PATCHPOOL_RUNTIME", "torch")
    [[[expected]]] = extractor.transform([image])
    for part in ("values", "token", "salience"):
        both = (unit_length(getattr(g, part).astype(float).ravel()) for g in (found, expected))
        assert np.vecdot(*both) > 0.9999, part


def test_torch_runs_what_does_not_convert(pictures, tiny_weights, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("PATCHPOOL_CACHE", str(tmp_path))
    monkeypatch.setattr(conversion, "_export", lambda *_: b"no graph")
    extractor = patchpool.Activations(backbone="test_resnet", weights=tiny_weights, layer="layer3")
    assert extractor.transform([pictures[0].image])[0][0][0].values.any()
    assert "so torch runs it" in caplog.text


def test_features_are_small_and_lie_on_disk_once(best):
    files = [
        f for kind in ("descriptors", "vectors") for f in best.root.glob(f"data/{kind}/**/c.*")
    ]
    stats = [file.stat() for file in files]
    assert sum(stat.st_size for stat in stats) < 90 * 100_000
    assert all(stat.st_nlink > 1 for stat in stats if stat.st_size > 20_000)


def test_predict_gives_the_answers_that_were_measured_without_torch_or_numba(best, photos):
    script = "import sys, atexit; slow = {'torch', 'numba'}\n"
    script += "atexit.register(lambda: print(bool(slow & set(sys.modules))))\n"
    script += "from patchpool.cli import main; main()"
    *lines, has_torch = run(
        photos, sys.executable, "-c", script, "predict", best.model, "test"
    ).split()
    found = {row["path"]: row for row in csv.DictReader(lines)}
    for row in best.table("results/best/predictions.csv"):
        assert found[row["path"]]["label"] == row["predicted"]
        assert float(found[row["path"]]["score"]) == pytest.approx(float(row["score"]), abs=2e-3)
    assert has_torch == "False"


@pytest.mark.parametrize("name", ["probe", "best"])
def test_plain_onnxruntime_agrees_with_predict(best, pictures, tmp_path, monkeypatch, name):
    monkeypatch.setenv("PATCHPOOL_CACHE", best.watched["PATCHPOOL_CACHE"])
    (model := patchpool.Project(best.root).model(name)).save(file := tmp_path / "model.onnx")
    onnx.checker.check_model(file)
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(file)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes
    sizes = [(96, 96), (200, 120), (500, 900)]
    images = [
        p.image.resize(sizes[at % 3], Image.Resampling.BICUBIC)
        for at, p in enumerate(pictures[::10])
    ]
    found = [session.run(None, {"pixels": np.asarray(image)})[0] for image in images]
    assert np.median(np.abs(found - model.predict_proba(images)).max(axis=1)) < 0.03
    assert "Recipe:       best" in run(tmp_path, "patchpool", "info", file)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_traced_look_has_pillows_pixels(pictures, mirrored):
    image = pictures[0].image.convert("RGB")
    look = Look(image, np.array([7.5, 3, 90, 61.2]), np.array([70, 42]), mirrored)
    pixels = resized(look._replace(image=traced(np.asarray(image, np.float32))))
    graph, opsets = graph_for(pixels, "pixels"), [onnx.helper.make_opsetid("", 18)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
    [found] = ReferenceEvaluator(model).run(None, {})
    np.testing.assert_allclose(found, look.pixels(), atol=1)


def test_onnx_is_refused_by_the_name_of_the_step(small, tmp_path):
    output = small.run("patchpool", "export", "spm", "-o", tmp_path / "spm.onnx", ok=False)
    assert "sift.dense cannot be written as ONNX" in output
    assert not list(tmp_path.iterdir())


def test_info_says_how_a_model_was_made(best):
    output, accuracy = best.run("patchpool", "info", best.model), best.metrics("best")["accuracy"]
    commit = best.run("git", "rev-parse", "--short", "HEAD").strip()
    for fact in ("grid_high (20)", f"{accuracy:.1%}, on 30 test photos", "0.3.0", commit):
        assert fact in output


def test_predict_writes_to_a_file_that_is_its_own(best, photos, tmp_path):
    command = "patchpool", "predict", best.model, next(photos.glob("test/*/*")), "-o"
    run(tmp_path, *command, "answers.csv")
    [row] = csv.DictReader(io.StringIO((tmp_path / "answers.csv").read_text()))
    assert list(row) == ["path", "label", "score", "status"]
    (tmp_path / "labels.csv").write_text("path,label\n")
    assert "exists and is not" in run(tmp_path, *command, "labels.csv", ok=False)
