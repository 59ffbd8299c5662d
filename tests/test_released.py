"""What released versions stored still opens, and means the same.

Each archive in `released/` is a small project that the version in its name made and ran, without
DVC's cache. It has the classifier `fused`, exported as `fused.model`.
"""

import csv
import re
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
        np.testing.assert_allclose(model.predict_proba(photos).max(axis=1), scores, atol=0.001)
    assert "Every store is whole" in old.run("patchpool", "repair")


def test_it_upgrades_as_the_message_says_and_describes_no_photo_again(old):
    old.run("git", "init")
    old.run(
        "dvc", "commit", "--force", *(str(path) for path in old.root.glob("data/descriptors/*"))
    )
    old.commit()
    before = patchpool.Project(old.root)
    arrays = {name: learned(before, name) for name in before.names}
    old.repro("--force", "--single-item", "report", ok=False)
    assert "patchpool upgrade" in old.output
    old.run("patchpool", "upgrade")
    old.set("split.nested", False)  # As it was, so that every figure must be too.
    old.set("fusions.fused.share", float(before.store("vectors/fused").read("share")[0]))
    assert "classifiers@fused" in old.repro()
    assert set(re.findall(r"(\d+) of \d+ images are new", old.output)) == {"0"}
    after = patchpool.Project(old.root)
    for name, own in arrays.items():
        np.testing.assert_allclose(learned(after, name), own, atol=2e-3, err_msg=name)
    assert not (old.root / "data/images.dvc").exists()
    assert not list(old.root.glob("stages/*.py"))
    old.run("dvc", "checkout", "--force")
    assert len(list(old.root.glob("data/images/*/*"))) == len(after.paths)


def learned(project, name):
    if name.startswith("vectors/"):
        return project.vectors(name.removeprefix("vectors/"))
    return [
        project.store(name).read(key) for key in ("weights", "fold") if key in project.store(name)
    ]
