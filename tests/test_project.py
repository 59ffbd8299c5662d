"""Making and using a project, and the mistakes that people make with one."""

import csv
import json
import os
import shutil

import pytest

from patchpool import Project
from patchpool.photos.folder import PhotoFolder
from patchpool.project.create import create_project
from support.projects import SMALL, Repo, run, write_photos


def test_a_typo_in_the_last_section_stops_the_first_stage(repo):
    repo.set("dataset.max_side", 80)
    repo.set("classifiers.regions.recalibate", True)
    assert repo.repro(ok=False) == {"dataset"}
    assert (
        "classifiers.regions.recalibate: there is no such key. Did you mean 'recalibrate'?"
        in repo.output
    )


def test_names_never_reach_a_shell(repo):
    repo.set("classifiers.$(touch pwned); 'x", {"vectors": "spm"})
    repo.repro(ok=False)
    assert "a name is text made of letters" in repo.output
    assert not (repo.root / "pwned").exists()


def test_metrics_and_plots_are_declared(repo):
    repo.set("pooled.spm.levels", [0])
    repo.repro()
    differences = json.loads(repo.run("dvc", "metrics", "diff", "--json"))
    assert differences["results/spm/metrics.json"]["dimension"]["new"] == 32
    plots = json.loads(repo.run("dvc", "plots", "show", "--json"))
    assert not plots.get("errors")
    assert {"results/regions/classes.csv", "results/regions/predictions.csv"} <= plots[
        "data"
    ].keys()
    assert "regions" in repo.run("patchpool", "results")


def test_broken_images_are_listed_together_and_can_be_skipped(repo):
    folder = repo.root / "data/images/train/grid_high"
    (folder / "empty.jpg").touch()
    (folder / "cut.png").write_bytes((folder / "synthetic_000.png").read_bytes()[:500])
    assert repo.repro(ok=False) == {"dataset"}
    assert all(text in repo.output for text in ("empty.jpg", "cut.png", "dataset.skip_broken"))
    repo.set("dataset.skip_broken", True)
    assert repo.repro() == {
        "dataset",
        "labels",
        "split",
        "classifiers@spm",
        "classifiers@regions",
        "report",
    }
    assert json.loads((repo.root / "results/spm/metrics.json").read_text())["n_skipped"] == 2
    assert "cut.png" in (repo.root / "results/report.html").read_text()


def test_a_photo_under_two_labels_is_named(repo):
    train = repo.root / "data/images/train"
    shutil.copyfile(train / "grid_high/synthetic_001.png", train / "rings_low/copy.png")
    repo.repro("dataset")
    assert (
        "grid_high/synthetic_001.png (grid_high) = data/images/train/rings_low/copy.png"
        in repo.output
    )


def test_a_table_of_labels_with_groups(tmp_path, pictures):
    photos = write_photos(tmp_path / "my $photos 'a'", pictures)
    names = {"rings_high": "=SUM(A1)", "rings_low": "007", "grid_high": "NA"}
    rows = [(photos / p.label / p.name, names[p.label], int(p.name[-7:-4]) // 3) for p in pictures]
    with (photos / "labels.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("Path", "Label", "Group"), *rows])
    before = {file: (file.stat().st_mode, file.stat().st_nlink) for file in photos.rglob("*")}
    repo = Repo.create(
        tmp_path / "project", photos / "labels.csv", "--recipe", "spm", "--set", "split.repeats=2"
    )
    assert {
        file: (file.stat().st_mode, file.stat().st_nlink) for file in photos.rglob("*")
    } == before
    shutil.rmtree(photos)
    repo.repro()

    project = Project(repo.root)
    for sides in project.splits:
        train, test = ({int(path[-7:-4]) // 3 for path in project.paths[side]} for side in sides)
        assert (len(train), len(test), train & test) == (7, 3, set())
    for name, column in (("predictions.csv", "label"), ("classes.csv", "class")):
        with (repo.root / "results/spm" / name).open() as file:
            assert {row[column] for row in csv.DictReader(file)} == {"'=SUM(A1)", "007", "NA"}


def test_init_replaces_nothing(photos, tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert "already has params.yaml" in run(
        tmp_path, "patchpool", "init", ".", "--images", photos, ok=False
    )
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("params.yaml", "mine")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recipe", "region"], "Did you mean 'regions'"),
        (["--set", "split.repeat=3"], "Did you mean 'repeats'"),
        (["--set", "split.repeats"], "write KEY=VALUE"),
        (["--images", "nowhere"], "There is no folder"),
        (["--recipe", "zhang2017-cars"], "name your copy with --images"),
        (["--unlabelled", "nowhere"], "There is no file or folder"),
        (["--images", "."], "inside the folder of photos"),
    ],
)
def test_init_checks_before_it_writes(tmp_path, options, message):
    assert message in run(tmp_path, "patchpool", "init", "new", *options, ok=False)
    assert not (tmp_path / "new").exists()


def test_init_inside_another_repository_commits_nothing_there(photos, tmp_path):
    run(tmp_path, "git", "init")
    repo = Repo.create(tmp_path / "project", photos, *SMALL)
    assert repo.repro("split") == {"dataset", "labels", "split"}
    run(tmp_path, "git", "rev-parse", "HEAD", ok=False)


def test_fine_tuning_feeds_its_own_split_alone(repo, tiny_weights):
    shutil.copy(tiny_weights, repo.root / "data/weights")
    network = {"backbone": "test_resnet", "layer": "layer2", "size": 64}
    repo.set(
        "finetune.bcnn", {**network, "weights": "tiny.safetensors", "head_epochs": 2, "epochs": 1}
    )
    repo.set("activations.tuned", {**network, "weights": "bcnn.safetensors"})
    assert repo.repro("activations") == {"finetune@bcnn", "activations@tuned"}
    assert len((repo.root / "results/bcnn/epochs.csv").read_text().splitlines()) == 4

    shutil.copyfile(
        repo.root / "data/weights/bcnn.safetensors", repo.root / "data/weights/kept.safetensors"
    )
    repo.set("finetune", {})
    repo.set("activations.tuned.weights", "kept.safetensors")
    repo.set("dictionaries.tuned", {"descriptors": "tuned"})
    repo.set("split.train_per_class", 10)
    repo.repro("dictionaries@tuned", ok=False)
    assert "different versions of split/split" in repo.output


def test_a_linked_original_is_only_read(repo, pictures, tmp_path):
    pictures[0].image.rotate(90).save(original := tmp_path / "original.png")
    before = original.stat()
    (repo.root / "data/images/train" / pictures[0].label / "linked.png").symlink_to(original)
    assert "dataset" in repo.repro("dataset")
    assert (original.stat().st_mode, original.stat().st_nlink) == (before.st_mode, 1)


@pytest.mark.parametrize("is_new", [True, False])
def test_a_failed_init_leaves_nothing_in_the_next_ones_way(photos, tmp_path, monkeypatch, is_new):
    root = tmp_path / "deep/project"
    if not is_new:
        (root / "data").mkdir(parents=True)
        (root / "data/notes.txt").write_text("mine")
    before = set(tmp_path.rglob("*"))

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(PhotoFolder, "record", interrupt)
    with pytest.raises(KeyboardInterrupt):
        create_project(root, "spm", photos, {})
    assert set(tmp_path.rglob("*")) == before


def test_names_that_are_no_text_are_kept(photos, tmp_path):
    shutil.copytree(photos / "test", source := tmp_path / "photos")
    odd = [os.fsdecode(b"caf\xe9.png"), "two\nlines \\n.png"]
    for name, file in zip(odd, sorted(source.glob("grid_high/*")), strict=False):
        file.rename(file.with_name(name))
    repo = Repo.create(tmp_path / "project", source, *SMALL)
    shutil.rmtree(repo.root / "data/images")
    repo.repro("split")
    assert len(Project(repo.root).paths) == 30
    assert all((repo.root / "data/images/grid_high" / name).exists() for name in odd)


def test_init_says_what_it_understood(photos, tmp_path):
    shutil.copytree(photos, tmp_path / "photos")
    shutil.copytree(photos / "test/grid_high", tmp_path / "photos/to sort")
    (tmp_path / "photos/film.mov").touch()
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "photos")
    output = run(tmp_path, "patchpool", "init", "new", "--images", "packed.zip", *SMALL)
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[1:6:4] == ["class train test", "all 60 30"]
    assert "grid_high 20 10" in lines
    assert "Found 10 photos without a label" in output
    assert "Left out 1 file of another kind, such as photos/film.mov" in output
    assert not list(tmp_path.glob("new/.*ing-*"))


def test_repeats_beside_an_own_split_are_refused(repo, photos, tmp_path):
    options = "--images", photos, *SMALL, "--set", "split.repeats=5"
    assert "split.repeats" in run(tmp_path, "patchpool", "init", "new", *options, ok=False)
    repo.set("split.repeats", 5)
    repo.repro(ok=False)
    assert "set `split.train_per_class`" in repo.output
