"""From a few labels to sorted photos, with real DVC."""

import csv
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageOps

from patchpool import Project
from patchpool.project.sorting import folder_name
from support.projects import QUICK, Repo, run, truth

NEXT, ANSWERS = "results/spm/next.csv", "results/spm/unlabelled.csv"
LEARNING = {"labels", "split", "dictionaries@words", "codes@lsac", "regions@pyramid"}


def fill_in(repo, count):
    """Type labels into next.csv where it lies. Returns those rows."""
    rows = repo.table(NEXT)
    for row in rows[:count]:
        row["label"] = truth(row["path"])
    with (repo.root / NEXT).open("w", newline="") as file:
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        writer.writerows(rows)
    return rows[:count]


def labels(repo):
    project = Project(repo.root)
    return dict(zip(project.paths.tolist(), project.labels.tolist(), strict=True))


def test_the_answers_are_those_of_the_exported_model(started, tmp_path):
    started.run("patchpool", "export", "spm", "-o", tmp_path / "model")
    output = run(
        started.root / "data/images", "patchpool", "predict", tmp_path / "model", "unlabelled"
    )
    assert list(csv.DictReader(output.splitlines())) == started.table(ANSWERS)
    assert {row["status"] for row in started.table(ANSWERS)} <= {"check", "unknown"}
    metrics, tested = started.metrics(), started.table("results/spm/predictions.csv")
    assert (metrics["n_train"], metrics["n_test"], len({row["path"] for row in tested})) == (
        12,
    ) * 3
    right = np.mean([row["label"] == row["predicted"] for row in tested])
    assert metrics["accuracy_low"] < metrics["accuracy"] == pytest.approx(right, abs=1e-6)


def test_a_round_describes_nothing_and_hard_photos_do_not_count(loop):
    rows, before = fill_in(loop, 25), loop.table("results/spm/predictions.csv")
    assert loop.repro(ok=False) == set()
    assert f"patchpool label {NEXT}" in loop.output
    assert "25 new labels" in loop.run("patchpool", "label", NEXT)
    assert (stages := loop.repro()) >= LEARNING
    assert not stages & {"dataset", "sift@dense"}
    for words in (
        "test photos",
        "95% interval",
        "53 photos without a label",
        "More labels",
        "Next:",
    ):
        assert words in loop.output
        assert words in loop.run("patchpool", "results")

    after = loop.table("results/spm/predictions.csv")
    drawn = {row["path"] for row in rows if row["why"] == "random"}
    assert len(drawn) == 5
    assert drawn <= {row["path"] for row in after}
    assert loop.metrics()["n_train"] == 37 > 24 > loop.metrics()["n_test"] == len(after)
    assert not {row["path"] for row in rows} & {row["path"] for row in loop.table(NEXT)}
    assert len(loop.table("results/spm/suspects.csv")) == 37
    assert {row["path"] for row in before} <= {row["path"] for row in after}


def test_labels_follow_renames_and_may_correct_add_and_leave_out(loop):
    first, images = "grid_high/synthetic_000.png", loop.root / "data/images"
    others = [f"unlabelled/rings_low-00{n}.png" for n in (4, 5)]
    loop.label([(first, "rings_low"), (others[0], "=new"), (others[1], "leave out")])
    assert (images / first).exists()
    (images / others[0]).rename(images / "unlabelled/renamed.png")
    (images / first).rename(images / (first := "rings_high/moved.png"))
    loop.repro()
    assert "since moved to another class" in loop.output
    assert labels(loop).items() >= {(first, "rings_low"), ("unlabelled/renamed.png", "=new")}
    assert len(labels(loop)) + len(loop.table(ANSWERS)) == 89
    assert loop.table("results/spm/classes.csv")[0]["recall"] == ""


def test_copies_of_test_photos_teach_nothing_and_are_not_asked_for(loop):
    for file in sorted(loop.root.glob("data/images/*/*00[04].png")):
        ImageOps.mirror(Image.open(file)).save(
            loop.root / f"data/images/unlabelled/{truth(str(file))}{file.stem[-1]}.jpg"
        )
    (loop.root / "data/images/unlabelled/broken.jpg").touch()
    loop.repro()
    assert "Skipping 1 image" in loop.output
    assert (len(loop.table(ANSWERS)), len(loop.table(NEXT))) == (84, 78)
    assert len(Project(loop.root).store("split/split").read("pool")) == 78


def test_a_project_may_start_without_labels(started, tmp_path):
    photos = started.root / "data/images/unlabelled"
    run(
        tmp_path,
        "patchpool",
        "init",
        "new",
        "--unlabelled",
        photos,
        "--recipe",
        "regions",
        "--set",
        QUICK[-1],
    )
    repo = Repo(tmp_path / "new")
    for count, expected in ((1, "no labels"), (0, "only one class")):
        repo.repro()
        assert expected in repo.output
        assert {row["label"] for row in repo.table(ANSWERS)} == {""}
        repo.label([("rings_low-004.png", "rings")] if count else [("grid_high-004.png", "grid")])
    assert "typical" in {row["why"] for row in repo.table(NEXT)}
    repo.repro()
    assert "cannot be tested yet" in repo.output
    assert {row["label"] for row in repo.table(ANSWERS)} == {"rings", "grid"}
    assert "untested" in repo.run("patchpool", "results")


def test_two_clones_merge_their_labels_and_disputes_are_reported(loop, tmp_path):
    loop.share(tmp_path / "shared")
    mate, paths = loop.clone(tmp_path / "mate"), [row["path"] for row in loop.table(NEXT)]
    for member, own, label in ((loop, paths[1], "grid_high"), (mate, paths[2], "rings_low")):
        member.label([(own, truth(own)), (paths[0], label)])
        member.commit()
    mate.run("git", "pull", "--no-rebase", "--no-edit")
    mate.repro("--pull", "--allow-missing")
    assert f"{paths[0]}: grid_high or rings_low" in mate.output
    assert labels(mate).keys() & set(paths) == set(paths[1:3])
    assert (mate.table(NEXT)[0]["path"], mate.table(NEXT)[0]["why"]) == (paths[0], "disputed")
    mate.label([(paths[0], "rings_high")])
    mate.repro("--pull", "--allow-missing", "split")
    assert labels(mate)[paths[0]] == "rings_high"


def test_applying_an_experiment_loses_no_label(loop):
    loop.run("dvc", "exp", "run", "--temp", "-n", "s1", "-S", "classifiers.spm.C=3")
    loop.label([(path := "unlabelled/rings_low-004.png", "rings_low")])
    loop.run("dvc", "exp", "apply", "s1")
    loop.repro("split")
    assert path in labels(loop)


def test_wrong_labels_are_the_first_suspects(best, tmp_path):
    repo, flipped = (
        best.copy(tmp_path / "project"),
        [f"{part}/grid_high/synthetic_0{n}.png" for part, n in (("train", 11), ("test", 22))],
    )
    repo.label([(path, "rings_low") for path in flipped])
    repo.repro("classifiers@best")
    suspects = repo.table("results/best/suspects.csv")
    assert len(suspects) == 90
    assert set(flipped) <= {row["path"] for row in suspects[:6]}


def test_sort_delivers_every_photo_and_replaces_nothing(loop, tmp_path):
    odd = {"rings_high": "../../up", "rings_low": "check", "grid_high": "grid_high"}
    paths = [row["path"] for row in loop.table(NEXT)[:30]] + list(labels(loop))
    loop.label([(path, odd[truth(path)]) for path in paths])
    assert "out of date" in loop.run("patchpool", "sort", "spm", "-o", "sorted", ok=False)
    loop.repro()
    loop.commit()
    loop.run("patchpool", "sort", "spm", "-o", "sorted")
    rows, folder = loop.table("sorted/photos.csv"), loop.root / "sorted"
    assert Counter(row["by"] for row in rows) == {"person": 42, "model": 48}
    assert len(list(folder.rglob("*.png"))) == 90
    for row in rows:
        assert (folder / row["file"]).read_bytes() == (
            loop.root / "data/images" / row["path"]
        ).read_bytes()
        top = row["file"].split("/")[0]
        assert top == row["status"] or (
            row["status"] in ("", "sure") and top not in ("check", "unknown")
        )
    assert loop.run("git", "status", "--porcelain") == ""
    for target, message in (("sorted", "replaces nothing"), ("data/images/x", "among the project")):
        assert message in loop.run("patchpool", "sort", "spm", "-o", target, ok=False)


@pytest.mark.parametrize("label", ["..", ".", "/etc", "a/../..", "C:\\x", "nul", ".git", "é" * 200])
def test_a_label_is_one_visible_folder(label, tmp_path):
    (folder := tmp_path / folder_name(label)).mkdir()
    assert (folder.resolve().parent, folder.name[0] != ".") == (tmp_path, True)


def test_unlabelled_photos_keep_their_names_and_are_no_class(photos, tmp_path):
    shutil.copytree(photos / "train", source := tmp_path / "photos")
    shutil.copytree(photos / "test/grid_high", source / "june")
    repo = Repo.create(tmp_path / "project", source, "--unlabelled", source / "june", *QUICK)
    repo.run("patchpool", "add", photos / "test/rings_low")
    repo.repro("split")
    table = Project(repo.root).store("dataset/labels")
    assert len(set(table.read("label").tolist())) == 3
    names = Counter(path.rpartition("/")[2] for path in table.read("unlabelled/path").tolist())
    assert names == {f"synthetic_0{n}.png": 2 for n in range(20, 30)}
