"""Work outlives projects, upgrades and merges, and users add their own."""

import csv
import io
import re
import shutil

import numpy as np
import pytest

import patchpool
from patchpool.datasets.files import md5
from patchpool.versioning.dvc import Cache
from support.projects import ROOT, SMALL, Repo, run, two_workers, write_photos


def add_photo(repo, pictures, angle, name="new.png"):
    pictures[0].image.rotate(angle).save(repo.root / "data/images/train/rings_high" / name)


def described(output):
    return sum(map(int, re.findall(r"(\d+) of \d+ images are new", output)))


def test_a_second_project_takes_what_the_first_has_pushed(repo, pictures, tmp_path):
    repo.set("sift.other", {"step": 16})
    repo.set("sift.dense.step", 2)  # Its blocks then hold few images.
    repo.repro("sift")
    repo.run("dvc", "remote", "add", "--default", "team", tmp_path / "shared")
    repo.run("dvc", "push", "sift@dense", "sift@other", "dataset", "data/originals.dvc")

    photos = write_photos(tmp_path / "photos", pictures[::15])
    pictures[0].image.rotate(45).save(photos / "grid_high/new.png")
    second = Repo.create(tmp_path / "second", photos, *SMALL, "--remote", "shared")
    second.set("sift.renamed", {"root": True, "step": 2, "patch": 16})
    second.repro("sift@renamed")
    assert "1 of 7 images are new" in second.output

    def fetched(pattern):
        files = list(repo.root.glob(f"data/{pattern}"))
        return sum(Cache(second.root).has(md5(file)) for file in files) / len(files)

    assert 0 < fetched("descriptors/dense.zarr/values/*/c.*") < 0.4
    assert (
        fetched("descriptors/other.zarr/values/*/c.*")
        == fetched("dataset/images.zarr/values/*/c.*")
        == 0
    )
    taken = second.contents("renamed.zarr")
    second.repro("--force", "--single-item", "sift@renamed")
    assert (described(second.output), second.contents("renamed.zarr")) == (7, taken)


def test_a_remote_that_is_out_of_reach_stops_nothing(repo, pictures, tmp_path):
    (tmp_path / "file").touch()
    repo.run("dvc", "remote", "add", "--default", "team", tmp_path / "file/shared")
    add_photo(repo, pictures, 45)
    repo.repro("sift")
    assert described(repo.output) == 1


@pytest.fixture
def pair(repo, tmp_path):
    repo.share(tmp_path / "shared")
    mate = repo.clone(tmp_path / "mate")
    mate.run("dvc", "pull")
    mate.run("patchpool", "sync")
    return repo, mate


def merge(repo, mate):
    """Both run and commit, and `mate` takes in the other's work. Returns what that printed."""
    for member in (repo, mate):
        member.repro()
        member.commit()
    repo.run("dvc", "push")
    assert "CONFLICT" in mate.run("git", "pull", "--no-rebase", ok=False)
    assert "patchpool merge" in mate.run("patchpool", "repair", ok=False)
    output = mate.run("patchpool", "merge")
    mate.run("git", "commit", "--no-edit")
    assert mate.run("git", "status", "--porcelain") == ""
    assert "date" not in mate.run("patchpool", "results")
    return output


def test_different_parameters_merge(pair):
    repo, mate = pair
    repo.set("sift.dense.step", 6)
    repo.set("pooled.spm.levels", [0, 2])
    mate.set("pooled.spm.regions", "trees")  # The line above, so git itself gives up.
    mate.set("classifiers.regions.C", 5)
    assert described(merge(repo, mate)) == 0
    lineage = patchpool.Project(mate.root).store("classifiers/spm").lineage
    assert lineage["descriptors/dense"]["settings"]["step"] == 6
    assert lineage["vectors/spm"]["settings"]["levels"] == [0, 2]
    assert lineage["vectors/spm"]["inputs"]["regions"] == "regions/trees"
    assert "# The side of a patch" in (mate.root / "params.yaml").read_text()


def test_different_photos_merge(pair, pictures):
    repo, mate = pair
    for member, angle in ((repo, 30), (mate, 60)):
        add_photo(member, pictures, angle, f"new {angle}.png")
        add_photo(member, pictures, angle + 10, "same name.png")
    train = repo.root / "data/images/train"
    (train / "rings_high/synthetic_000.png").rename(train / "rings_low/moved.png")
    assert described(merge(repo, mate)) == 0
    paths = set(patchpool.Project(mate.root).paths)
    assert len(paths) == 94
    assert "train/rings_high/synthetic_000.png" not in paths
    assert {"train/rings_high/new 30.png", "train/rings_low/moved.png"} <= paths


def test_rows_that_both_added_to_a_table_merge(repo, pictures, tmp_path):
    def list_photo(member, name):
        with (member.root / "data/images/labels.csv").open("a") as table:
            table.write(f"{name},{name.split('/')[1][::-1]}\n")

    names = list(patchpool.Project(repo.root).paths)
    (repo.root / "data/images/labels.csv").write_text("path,label\n")
    repo.set("split.folds", None)
    for name in names[2:]:
        list_photo(repo, name)
    repo.repro()
    repo.share(tmp_path / "shared")
    mate = repo.clone(tmp_path / "mate")
    mate.run("patchpool", "sync")
    for member, name in zip((repo, mate), names, strict=False):
        list_photo(member, name)
    merge(repo, mate)
    assert len(patchpool.Project(mate.root).paths) == 90


def test_one_parameter_changed_twice_is_for_people_to_settle(repo):
    for branch, C in ((["--create", "other"], 2), (["-"], 3)):
        repo.run("git", "switch", *branch)
        repo.set("classifiers.spm.C", C)
        repo.commit()
    repo.run("git", "merge", "other", ok=False)
    assert "params.yaml: classifiers.spm.C" in repo.run("patchpool", "merge", ok=False)


def test_a_pulled_change_is_never_mixed_with_the_stores_before_it(pair):
    repo, mate = pair
    repo.set("pooled.spm.levels", [0])
    repo.repro()
    repo.commit()
    repo.run("dvc", "push")
    mate.run("git", "pull")
    mate.set("classifiers.spm.C", 2)
    assert mate.repro("--pull", "--allow-missing") == {"classifiers@spm", "report"}
    assert patchpool.Project(mate.root).store("classifiers/spm").array("weights").shape[2] == 32


def test_only_a_step_with_a_new_revision_runs_again(repo):
    for name in ("dvc.yaml", "dvc.lock"):  # As an earlier version would have left them.
        text = (repo.root / name).read_text()
        (repo.root / name).write_text(re.sub(r"codes --revision \d+", "codes --revision 0", text))
    shutil.rmtree(repo.root / ".dvc/cache/runs")
    repo.repro("--force", "--single-item", "report", ok=False)
    assert "patchpool upgrade" in repo.output
    repo.run("patchpool", "upgrade")
    assert repo.repro() == {"codes@lsac"}


def test_a_users_own_stages_and_sections_survive(repo):
    (repo.root / "stages").mkdir()
    (repo.root / "stages/notify.py").write_text("import patchpool\nopen('ran', 'a').write('x')\n")
    own = """
  # Mine.
  notify:
    cmd: python stages/notify.py ${notify.to}
    deps: [results/spm/metrics.json]
    params: [notify]
"""
    with (repo.root / "dvc.yaml").open("a") as pipeline:
        pipeline.write(own)
    repo.set("notify.to", "team")
    repo.set("classifiers.spm.C", 2)
    repo.run("dvc", "freeze", "split")
    repo.run("patchpool", "upgrade")
    assert own.strip() in (text := (repo.root / "dvc.yaml").read_text())
    assert "frozen: true" in text
    assert repo.repro() == {"classifiers@spm", "notify", "report"}
    assert (repo.root / "ran").read_text() == "x"


def test_a_users_own_step_from_the_manual(repo, photos, tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    code, entries = (re.search(rf"(?s)```{kind}\n(.*?)```", page)[1] for kind in ("py", "yml"))
    (repo.root / "stages").mkdir()
    (file := repo.root / "stages/moments.py").write_text(code)
    with (repo.root / "params.yaml").open("a") as params:
        params.write(entries.removeprefix("classifiers:\n"))
    repo.repro(ok=False)
    assert "patchpool upgrade" in repo.output
    repo.run("patchpool", "upgrade")
    assert repo.repro() == {"moments@skew", "classifiers@skew", "report"}
    file.write_text(code + "open('ran', 'w')\n")
    assert "stages/moments.py has changed" in repo.run("patchpool", "results")
    assert patchpool.Project(repo.root).paths.size == 90
    assert not (repo.root / "ran").exists()
    file.write_text(code)

    repo.run("patchpool", "export", "skew", "-o", model := tmp_path / "model")
    with pytest.raises(patchpool.PatchpoolError, match=r"needs the step moments.*--step"):
        patchpool.load(model)
    output = run(photos, "patchpool", "predict", model, "test", "--step", file)
    with (repo.root / "results/skew/predictions.csv").open() as table:
        expected = [float(row["score"]) for row in csv.DictReader(table)]
    found = [float(row["score"]) for row in csv.DictReader(io.StringIO(output))]
    np.testing.assert_allclose(found, expected, atol=2e-4)
    file.write_text(code.replace("3", "4"))
    with pytest.raises(patchpool.PatchpoolError, match="has changed since"):
        patchpool.load(model, steps=[file])


OWN = {
    "pixels": """
import numpy as np
import patchpool
from patchpool import Frame, Grid

class Pixels(patchpool.Extractor):
    def describe(self, images):
        frame = Frame(-3 / 8, -3 / 8, 1 / 4, 1 / 4)
        return [[[Grid(np.asarray(image.resize((4, 4))), frame)]] for image in images]
""",
    "centred": """
import numpy as np
from patchpool import Step

class Centred(Step):
    reads, writes = ("descriptors",), "descriptors"
    level: np.ndarray

    def fit(self, labels, descriptors):
        self.level = np.mean([views[0][0].values for views in descriptors])

    def transform(self, view):
        return [grid._replace(values=np.float16(grid.values - self.level)) for grid in view]
""",
}


def test_own_steps_may_make_descriptors_and_run_on_a_cluster(repo, pictures):
    (repo.root / "stages").mkdir()
    for name, code in OWN.items():
        (repo.root / f"stages/{name}.py").write_text(code)
    repo.set("pixels.raw", {})
    repo.set("centred.even", {"descriptors": "raw"})
    repo.set("split", {"train_per_class": 5, "repeats": 2})
    repo.run("patchpool", "upgrade")
    with two_workers() as cluster:
        repo.repro("centred", DASK_SCHEDULER_ADDRESS=cluster.scheduler_address)
    project = patchpool.Project(repo.root)
    [[raw]], levels = (
        project.grids("descriptors/raw", 7),
        project.store("descriptors/even").read("level"),
    )
    for split, level in enumerate(levels):
        [[even]] = project.grids("descriptors/even", 7, split)
        np.testing.assert_allclose(even.values, raw.values - level, atol=0.1)
    add_photo(repo, pictures, 45)
    (repo.root / "stages/centred.py").write_text(
        OWN["centred"].replace("level: np.ndarray", "level = 0")
    )
    repo.repro("centred", ok=False)
    assert described(repo.output) == 1
    assert "Add `level: np.ndarray`" in repo.output
