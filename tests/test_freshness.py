"""No stale result passes for a current one."""

import shutil

import pytest

from patchpool import PatchpoolError, Project


def rename_a_class(repo):
    for part in repo.root.glob("data/images/*"):
        (part / "grid_high").rename(part / "grid")


def add_a_photo(repo):
    folder = repo.root / "data/images/train/grid_high"
    shutil.copyfile(folder / "synthetic_000.png", folder / "again.png")


def run_only_the_start(repo):
    repo.set("split.train_per_class", 9)
    repo.repro("split")


CHANGES = {
    "photos or their labels": [rename_a_class, add_a_photo],
    "`split.seed`": [lambda repo: repo.set("split.seed", 1)],
    "`dataset.max_side`": [lambda repo: repo.set("dataset.max_side", 64)],
    "`codes.lsac.beta`": [lambda repo: repo.set("codes.lsac.beta", 3)],
    "split.zarr has changed": [run_only_the_start],
}


@pytest.mark.parametrize(("cause", "change"), [(k, c) for k, own in CHANGES.items() for c in own])
def test_export_refuses_and_results_say_why(repo, cause, change):
    change(repo)
    assert cause in repo.run("patchpool", "export", "spm", "-o", "model", "--refit", ok=False)
    assert not (repo.root / "model").exists()
    output = repo.run("patchpool", "results")
    assert (output.count("  out of date"), cause in output) == (2, True)
    with pytest.raises(PatchpoolError, match="out of date"):
        Project(repo.root).model("spm")


def test_only_what_follows_a_change_is_out_of_date(repo):
    assert "date" not in repo.run("patchpool", "results")
    repo.set("regions.trees.depth", 5)
    stale = [row for row in repo.run("patchpool", "results").splitlines() if "out of date" in row]
    assert [row.split()[0] for row in stale] == ["regions"]
    repo.run("patchpool", "export", "spm", "-o", "model")
    with pytest.warns(UserWarning, match="out of date: `regions.trees.depth`"):
        Project(repo.root).store("vectors/regions")


def test_stores_that_git_left_behind_are_out_of_date(repo):
    repo.set("classifiers.spm.C", 0.001)
    repo.repro()
    repo.run("git", "checkout", ".")
    assert "not the version" in repo.run("patchpool", "export", "spm", "-o", "model", ok=False)
