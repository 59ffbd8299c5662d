"""No command of git's or DVC's loses a photo, and no change to one goes unnoticed."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from patchpool import Project
from patchpool.datasets.files import md5
from patchpool.errors import PatchpoolError
from patchpool.photos.inventory import from_text, to_text
from patchpool.versioning.dvc import Cache
from support.projects import SMALL, Repo, write_photos

PULL = "--pull", "--allow-missing"
FIRST = "train/grid_high/synthetic_000.png"


@pytest.fixture
def new(pictures):
    """Writes a photo that no project has."""
    angles = iter(range(20, 80, 7))

    def write(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        pictures[0].image.rotate(next(angles)).save(file)
        return file

    return write


@pytest.fixture
def mate(repo, tmp_path):
    """A teammate's clone, in which nothing has been pulled."""
    repo.share(tmp_path / "shared")
    return repo.clone(tmp_path / "mate")


def images(repo):
    return repo.root / "data/images"


def held(repo):
    return {file.relative_to(images(repo)).as_posix() for file in images(repo).rglob("*.png")}


def used(repo, *options):
    """The photos that the pipeline learns from and tests on, once it has run."""
    repo.repro("split", *options)
    return set(Project(repo.root).paths)


@pytest.mark.parametrize("then", ["nothing", "repro", "commit"])
def test_applying_an_experiment_leaves_the_photos_alone(repo, new, then):
    repo.run("dvc", "exp", "run", "--temp", "-n", "s1", "-S", "classifiers.spm.C=3")
    new(images(repo) / "train/grid_high/new.png")
    (images(repo) / FIRST).rename(images(repo) / "train/rings_low/moved.png")
    expected = held(repo)
    if then != "nothing":
        repo.repro("split")
    if then == "commit":
        repo.commit()
    repo.run("dvc", "exp", "apply", "s1")
    assert held(repo) == expected
    assert used(repo) == expected


def test_an_experiment_elsewhere_sees_photos_that_were_only_copied_in(repo, new):
    new(images(repo) / "train/grid_high/new.png")
    assert "1 of 91 images are new" in repo.run("dvc", "exp", "run", "--temp", "sift")


def test_a_few_photos_in_a_fresh_clone_join_the_rest(repo, mate, new):
    names = {"train/grid_high/new.png", "train/rings_low/new.png"}
    for name in names:
        new(images(mate) / name)
    assert used(mate, *PULL) == used(mate) == held(repo) | names
    assert len((mate.root / "data/images.md5").read_text().splitlines()) == 92


def test_a_name_that_is_taken_replaces_nothing(repo, mate, new):
    mine = new(images(mate) / FIRST).read_bytes()
    mate.repro(*PULL, ok=False)
    assert "Rename yours" in mate.output
    (images(mate) / FIRST).rename(images(mate) / "train/grid_high/mine.png")
    assert len(used(mate, *PULL)) == 91
    assert (images(mate) / "train/grid_high/mine.png").read_bytes() == mine


def test_without_the_remote_a_part_is_never_taken_for_the_whole(mate, new, tmp_path):
    shutil.rmtree(tmp_path / "shared")
    new(images(mate) / "train/grid_high/new.png")
    mate.repro(*PULL, ok=False)
    assert "90 files that neither DVC's cache nor its remote has" in mate.output
    assert mate.run("git", "status", "--porcelain") == ""


def test_overwriting_a_pulled_photo_spares_the_cache(repo, mate, new):
    mate.run("dvc", "pull")
    assert mate.repro() == set()
    key = md5(images(mate) / FIRST)
    new(images(mate) / FIRST)
    assert md5(Cache(mate.root).object(key)) == key
    mate.repro("sift")
    assert "1 of 90 images are new" in mate.output


def test_repair_finds_a_damaged_copy_and_the_folder_mends_it(repo):
    copy = Cache(repo.root).object(key := md5(images(repo) / FIRST))
    copy.chmod(0o644)
    copy.write_bytes(b"damaged")
    assert FIRST in repo.run("patchpool", "repair")
    repo.run("patchpool", "sync")
    assert md5(copy) == key


def test_changes_reach_a_teammate_and_leave_their_own_alone(repo, mate, new):
    mate.run("patchpool", "sync")
    new(images(mate) / "train/rings_low/unshared.png")
    (images(repo) / FIRST).rename(images(repo) / "train/rings_low/moved.png")
    shutil.rmtree(images(repo) / "test/rings_high")
    new(images(repo) / "train/grid_high/new.png")
    new(replaced := images(repo) / "train/grid_high/synthetic_001.png")
    repo.run("patchpool", "sync")
    repo.commit()
    repo.run("dvc", "push")
    mate.run("git", "pull")
    assert used(mate, *PULL) == held(repo) | {"train/rings_low/unshared.png"}
    assert (mate.root / replaced.relative_to(repo.root)).read_bytes() == replaced.read_bytes()
    assert not (images(mate) / "test/rings_high").exists()


def test_the_folder_follows_the_branch(repo, new):
    before = held(repo)
    repo.run("git", "switch", "--create", "more")
    new(images(repo) / "train/grid_high/new.png")
    (images(repo) / FIRST).unlink()
    after = used(repo)
    repo.commit()
    for expected in (before, after):
        repo.run("git", "switch", "-")
        assert used(repo) == held(repo) == expected


@pytest.mark.parametrize("undo", ["stash", "reset --hard", "checkout ."])
def test_git_takes_no_photo_away_that_was_never_committed(repo, new, undo):
    new(images(repo) / "train/grid_high/new.png")
    (images(repo) / FIRST).unlink()
    expected = held(repo)
    for command in ("patchpool sync", "git add --all", "patchpool sync", f"git {undo}"):
        repo.run(*command.split())
    repo.run("patchpool", "sync")
    assert held(repo) == expected


def test_a_photo_deleted_after_its_commit_stays_deleted(repo, new):
    file = new(images(repo) / "train/grid_high/new.png")
    repo.run("patchpool", "sync")
    repo.commit()
    file.unlink()
    for _ in range(2):
        repo.run("patchpool", "sync")
        assert not file.exists()


def test_changes_that_dvc_cannot_see_rerun_the_pipeline(repo, new, tmp_path):
    new(tmp_path / "card/1.png")
    (images(repo) / "train/grid_high/card").symlink_to(tmp_path / "card")
    assert len(used(repo)) == 91
    new(tmp_path / "card/2.png")
    assert len(used(repo)) == 92
    with (repo.root / ".dvcignore").open("a") as ignored:
        ignored.write("hidden*\n")
    new(images(repo) / "train/grid_high/hidden.png")
    assert len(used(repo)) == 93

    repo.set("dataset.labels", "../../labels.csv")
    rows = [f"{images(repo) / name},{name.split('/')[1]}\n" for name in sorted(held(repo))]
    for count in (60, 70):
        (repo.root / "labels.csv").write_text("".join(["path,label\n", *rows[-count:]]))
        assert len(used(repo)) == count

    (tmp_path / "card").rename(tmp_path / "unplugged")
    repo.repro(ok=False)
    assert "leads nowhere" in repo.output


def test_a_folder_elsewhere_is_watched_and_only_read(repo, photos, new, tmp_path):
    shutil.copytree(photos, tmp_path / "elsewhere")
    repo.set("dataset.path", "../elsewhere")
    assert "sift@dense" not in repo.repro()
    new(tmp_path / "elsewhere/train/grid_high/new.png")
    assert len(used(repo)) == 91
    assert "only reads" in repo.run("patchpool", "add", photos, "--label", "x", ok=False)


def test_add_is_safe_in_a_fresh_clone(repo, mate, new, tmp_path):
    new(tmp_path / "card/synthetic_000.png")
    new(tmp_path / "card/day 2/synthetic_000.png")
    for expected in ("Added 2 photos", "Passed over 2 photos"):
        assert expected in mate.run("patchpool", "add", tmp_path / "card", "--label", "grid_high")
    mate.commit()
    mate.run("dvc", "push")
    repo.run("git", "pull", mate.root)
    added = {f"train/grid_high/synthetic_000-{number}.png" for number in (2, 3)}
    before = held(repo)
    assert used(repo) == before | added


def test_a_refused_add_adds_nothing(repo, new, tmp_path):
    good, before = new(tmp_path / "good.png"), set(images(repo).rglob("*"))
    (tmp_path / "broken.jpg").write_text("?")
    for arguments, message in (
        ([tmp_path / "broken.jpg", "--label", "x"], "broken.jpg: it is no image"),
        (["gone.jpg", "--label", "x"], "no file or folder gone.jpg"),
        (["--label", "../x"], "cannot be the name of a folder"),
        (["--label", "test"], "is no class"),
        (["--label", "Grid_High"], "project's own spelling"),
        ([images(repo) / FIRST, "--label", "rings_low"], "is 'grid_high'"),
    ):
        assert message in repo.run("patchpool", "add", good, *arguments, ok=False)
    assert set(images(repo).rglob("*")) == before


def test_add_beside_a_table_or_without_a_label(pictures, new, tmp_path):
    photos = write_photos(tmp_path / "photos", pictures[::10])
    rows = [f"{file},{file.parent.name[0]}\n" for file in photos.glob("*/*")]
    (photos / "labels.csv").write_text("".join(["path,label\n", *rows]))
    repo = Repo.create(tmp_path / "project", photos / "labels.csv", *SMALL)
    repo.run("patchpool", "add", new(tmp_path / "1.png"), "--label", "g")
    assert "no label" in repo.run("patchpool", "add", new(tmp_path / "2.png"))
    paths = used(repo)
    assert (len(paths), "added/g/1.png" in paths) == (10, True)


@given(st.lists(st.binary(min_size=1).map(os.fsdecode).filter(lambda name: "/" not in name)))
def test_the_list_holds_any_name(names):
    inventory = {f"class/x{name}x".replace("..", ""): md5(os.fsencode(name)) for name in names}
    assert from_text(to_text(inventory), "list") == inventory


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", ".git/config", "a\\\\..\\\\x", "C:/x"])
def test_the_list_cannot_lead_outside_the_folder(name):
    with pytest.raises(PatchpoolError, match="Line 1"):
        from_text(f"{md5(b'')}  {name}\n".encode(), "list")


def test_the_folder_is_taken_back_from_dvc(repo):
    repo.run("dvc", "add", "data/images")
    assert repo.repro() == set()
    repo.run("dvc", "checkout", "--force")
    assert not (repo.root / "data/images.dvc").exists()
    assert {(images(repo) / name).stat().st_nlink for name in held(repo)} == {1}
