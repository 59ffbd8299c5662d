"""Nothing is computed twice: not by a teammate, not after new photos, not in a sweep."""

import json
import shutil
import socket
import subprocess
import time

import pytest

from patchpool import Project
from patchpool.datasets.files import md5
from patchpool.versioning.history import History
from support.projects import SMALL, Repo

LATE = {"classifiers@spm", "report"}
PULL = "--pull", "--allow-missing"


def is_cached(repo, name, source):
    """Whether any chunk of the store `name` has reached `repo`'s cache."""
    chunks = (source.root / "data" / f"{name}.zarr/values").rglob("c.*")
    return any(History(repo.root).object(md5(chunk)).exists() for chunk in chunks)


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@pytest.fixture
def s3(need, tmp_path, monkeypatch):
    """The address of an S3 server on this machine, with the bucket `team`."""
    need("weed")
    import s3fs

    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    for name, value in {
        **keys,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
    }.items():
        monkeypatch.setenv(name, value)
    ports = free_ports(8)
    parts = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    (tmp_path / "s3").mkdir()
    command = [
        "weed",
        "server",
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3.ip.bind=127.0.0.1",
    ]
    command += [
        "-dir=.",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=50",
        "-master.telemetry=false",
    ]
    command += [
        "-s3.port.iceberg=0",
        *(f"-{part}={port}" for part, port in zip(parts, ports, strict=True)),
    ]
    with (tmp_path / "s3.log").open("w") as log:
        server = subprocess.Popen(command, cwd=tmp_path / "s3", stdout=log, stderr=log)
    try:
        address = f"http://127.0.0.1:{ports[0]}"
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", ports[0])) == 0:
                    break
            time.sleep(0.2)
        s3fs.S3FileSystem(endpoint_url=address).mkdir("team")
        yield address
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize("remote", ["folder", "s3"])
def test_a_teammate_computes_and_downloads_only_what_a_change_needs(
    repo, tmp_path, request, remote
):
    repo.run(
        "dvc",
        "remote",
        "add",
        "--default",
        "team",
        "s3://team" if remote == "s3" else tmp_path / "shared",
    )
    if remote == "s3":
        repo.run("dvc", "remote", "modify", "team", "endpointurl", request.getfixturevalue("s3"))
    repo.commit()
    repo.run("dvc", "push", "--run-cache")

    mate = repo.clone(tmp_path / "elsewhere")
    assert mate.repro(*PULL) == set()
    assert mate.run("patchpool", "results") == repo.run("patchpool", "results")
    mate.set("classifiers.spm.C", 7)
    assert mate.repro(*PULL) == LATE
    assert mate.repro(*PULL) == set()
    mate.run("patchpool", "export", "regions", "-o", "regions.model")
    assert not (mate.root / "data/images").exists()
    for name in ("descriptors/dense", "codes/lsac"):
        assert is_cached(repo, name, repo)
        assert not is_cached(mate, name, repo)
    page = (mate.root / "results/report.html").read_text()
    assert all(text in page for text in ("<option>spm<", "<option>regions<", "regions.trees"))
    if remote == "s3":  # A folder is tried in test_teams.py.
        other = Repo.create(tmp_path / "other", repo.root / "data/images/test", *SMALL)
        shutil.copy(repo.root / ".dvc/config", other.root / ".dvc")
        other.repro("sift")
        assert "0 of 30 images are new" in other.output


def test_an_uncommitted_experiment_is_reused_through_the_run_cache(repo, tmp_path):
    repo.share(tmp_path / "shared")
    mate = repo.clone(tmp_path / "elsewhere")
    repo.set("sift.dense.step", 6)
    repo.repro()
    repo.run("dvc", "push", "--run-cache")
    mate.set("sift.dense.step", 6)
    # Git keeps the metrics, so without a commit only the classifiers have to run.
    assert mate.repro(*PULL) == {"classifiers@spm", "classifiers@regions"}
    assert mate.contents("regions.zarr") == repo.contents("regions.zarr")


def test_a_cache_shared_on_one_server(repo, tmp_path):
    (repo.root / ".dvc/cache").rename(tmp_path / "cache")
    repo.run("dvc", "cache", "dir", tmp_path / "cache")
    repo.run("dvc", "config", "cache.shared", "group")
    repo.commit()
    mate = repo.clone(tmp_path / "elsewhere")
    mate.run("dvc", "checkout")
    assert mate.repro() == set()
    assert mate.contents() == repo.contents()
    for member, expected in ((repo, LATE), (mate, set())):
        member.set("classifiers.spm.C", 7)
        assert member.repro() == expected


def test_only_new_pixels_are_described(repo, tmp_path, pictures):
    train = repo.root / "data/images/train"
    (train / "grid_high/synthetic_000.png").rename(train / "grid_high/renamed.png")
    assert repo.repro() == {"dataset", "labels", "split", "classifiers@regions"} | LATE
    (train / "grid_high/renamed.png").rename(train / "rings_low/relabelled.png")
    assert "sift@dense" not in repo.repro()

    (train / "rings_low/synthetic_003.png").rename(tmp_path / "removed.png")
    for number in range(2):
        pictures[number].image.rotate(45).save(train / f"rings_high/new {number}.png")
    repo.repro("sift")
    assert "2 of 91 images are new" in repo.output
    (tmp_path / "removed.png").rename(train / "rings_low/back.png")
    repo.repro()
    assert "0 of 92 images are new" in repo.output

    fresh = Repo.create(tmp_path / "fresh", repo.root / "data/images", *SMALL)
    fresh.repro()
    assert fresh.contents() == repo.contents()
    assert not list(repo.root.glob("data/.drafts/*"))


def test_a_teammate_who_adds_a_photo_describes_only_that(repo, tmp_path, pictures):
    repo.share(tmp_path / "shared")
    mate = repo.clone(tmp_path / "elsewhere")
    mate.run("patchpool", "sync")
    pictures[0].image.rotate(45).save(mate.root / "data/images/train/rings_high/new.png")
    mate.repro(*PULL, "sift")
    assert "1 of 91 images are new" in mate.output


def test_what_a_damaged_earlier_store_lost_is_described_again(small, repo):
    cached = History(repo.root).object(
        md5(repo.root / "data/descriptors/dense.zarr/values/0/c.0.0")
    )
    cached.chmod(0o644)
    cached.write_bytes(b"damaged")
    (repo.root / "data/images" / Project(repo.root).paths[0]).unlink()  # In that same block.
    repo.repro("split", "sift")
    [[found]] = Project(repo.root).grids("descriptors/dense", 0)
    [[expected]] = Project(small.root).grids("descriptors/dense", 1)
    assert found.values.tobytes() == expected.values.tobytes()


def test_a_queued_sweep_reuses_the_features(repo):
    repo.run("dvc", "exp", "run", "--queue", "-S", "classifiers.spm.C=0.01,100")
    output = repo.run("dvc", "exp", "run", "--run-all")
    assert output.count("Running stage 'classifiers@spm'") == 2
    assert "Running stage 'sift" not in output
    [_, baseline] = json.loads(repo.run("dvc", "exp", "show", "--json"))
    runs = [experiment["revs"][0]["data"] for experiment in baseline["experiments"]]
    assert {run["params"]["params.yaml"]["data"]["classifiers"]["spm"]["C"] for run in runs} == {
        0.01,
        100,
    }
    assert all(run["metrics"]["results/spm/metrics.json"]["data"]["accuracy"] > 0 for run in runs)


@pytest.mark.parametrize("flags", [["--force"], ["-sf"]])
def test_a_forced_run_describes_everything_again(repo, flags):
    repo.repro(*flags, "sift@dense")
    assert "90 of 90 images are new" in repo.output
