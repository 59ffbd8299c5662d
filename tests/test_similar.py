"""Vectors for other tools, and the photos that are like a given one."""

import csv

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA

import patchpool
from patchpool.kernels.embedding import Embedding
from patchpool.kernels.normalise import unit_length


def test_codes_are_the_principal_components_of_parts_of_equal_variance(rng):
    parts = [(rng.normal(size=(60, n)) * scale + 3).astype("f4") for n, scale in ((30, 1), (90, 9))]
    scaled = np.hstack([part / np.sqrt(part[:40].var(axis=0).sum()) for part in parts])
    expected = unit_length(PCA(39).fit(scaled[:40]).transform(scaled))
    codes = Embedding.fit([part[:40] for part in parts]).codes(parts).astype(float)
    np.testing.assert_allclose(codes @ codes.T, expected @ expected.T, atol=0.01)


def test_similar_takes_a_photo_from_inside_or_outside(loop, tmp_path):
    def similar(photo):
        return list(csv.DictReader(loop.run("patchpool", "similar", photo, "-k", 4).splitlines()))

    path = "grid_high/synthetic_000.png"
    inside = similar(path)
    assert [list(row) for row in inside] == [["path", "similarity", "label"]] * 4
    assert path not in [row["path"] for row in inside]
    assert similar(f"data/images/{path}") == inside
    Image.open(loop.root / "data/images" / path).save(tmp_path / "copy.bmp")
    first, *others = similar(tmp_path / "copy.bmp")
    assert (first["path"], first["label"]) == (path, "grid_high")
    assert float(first["similarity"]) == pytest.approx(1, abs=1e-3)
    assert [row["path"] for row in others] == [row["path"] for row in inside[:3]]
    assert all(not row["label"] for row in inside if row["path"].startswith("unlabelled/"))
    assert "could be" in loop.run("patchpool", "similar", "synthetic_000.png", ok=False)
    assert loop.run("git", "status", "--porcelain") == ""


def test_a_projects_table_and_embeddings_line_up(loop):
    project = patchpool.Project(loop.root)
    rows, vectors = project.table(), project.embeddings()
    assert (len(rows), sum(row["label"] is None for row in rows), len(vectors)) == (90, 78, 90)
    assert all((row["label"] is None) != (row["answer"] is None) for row in rows)
    nearest = np.argsort(-(vectors @ vectors[50]))[1]
    assert project.similar(rows[50]["filepath"], k=1)[0].path == rows[nearest]["path"]


def test_vectors_are_exported_and_embedded_as_they_are_stored(started, tmp_path):
    project, model = patchpool.Project(started.root), tmp_path / "model"
    started.run("patchpool", "export", "vectors/spm", "-o", model)
    files = [f"data/images/{path}" for path in project.paths]
    started.run("patchpool", "embed", model, *files, "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as found:
        assert found["paths"].tolist() == files
        np.testing.assert_array_equal(
            found["vectors"], project.vectors("spm", split=len(project.splits))
        )
    assert "ends at vectors" in started.run("patchpool", "predict", model, files[0], ok=False)
    assert "'vectors/spm'" in started.run("patchpool", "export", "vectors/smp", "-o", "x", ok=False)


def test_a_recipe_is_a_transformer_too(pictures):
    images, labels = zip(*((p.image, p.label) for p in pictures[::6]), strict=True)
    classifier = patchpool.ImageClassifier("spm", params={"dictionaries.words.words": 8})
    vectors, step = classifier.fit_transform(images, labels), classifier.model_.classifier
    found = classifier.classes_[(vectors @ step.weights.T + step.biases).argmax(axis=1)]
    np.testing.assert_array_equal(found, classifier.predict(images))
