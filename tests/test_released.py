"""What released versions stored still opens, and means the same.

Each archive in `released/` is a small project that the version in its name made and ran, without
DVC's cache. It has the classifier `fused`, exported as `fused.model`.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import patchpool
from support.projects import Repo


@pytest.fixture(params=sorted(Path(__file__).parent.glob("released/*.zip")), ids=lambda p: p.stem)
def old(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return Repo(tmp_path)


def test_its_stores_and_its_model_predict_as_they_did(old):
    with (old.root / "results/fused/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    photos = [old.root / "data/images" / row["path"] for row in rows]
    exported = patchpool.load(old.root / "fused.model")
    for model in (exported, patchpool.Project(old.root).model("fused")):
        assert model.predict(photos) == [row["predicted"] for row in rows]
        scores = [float(row["score"]) for row in rows]
        np.testing.assert_allclose(model.predict_proba(photos).max(axis=1), scores, atol=0.01)
    assert "Every store is whole" in old.run("patchpool", "repair")


def test_it_upgrades_as_the_message_says(old):
    metrics = old.root / "results/fused/metrics.json"
    before = json.loads(metrics.read_text())
    old.run("git", "init")
    old.commit()
    old.repro("--force", "--single-item", "report", ok=False)
    assert "patchpool upgrade" in old.output
    old.run("patchpool", "upgrade")
    assert "classifiers@fused" in old.repro()
    after = json.loads(metrics.read_text())
    assert {key: after[key] for key in before} == pytest.approx(before, abs=0.2)
    assert not (old.root / "data/images.dvc").exists()
    old.run("dvc", "checkout", "--force")
    assert len(list(old.root.glob("data/images/*/*"))) == after["n_train"] + after["n_test"]
