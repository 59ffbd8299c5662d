"""Killed runs, full disks, damaged chunks and lost workers all end in the right bytes."""

import os
import shutil
import signal
import sys
import time

import numpy as np
import pytest
from distributed import Client

from patchpool.errors import PatchpoolError
from patchpool.project.execute import run_stage
from patchpool.storage.store import Draft
from support.projects import start, two_workers

KILLS = int(os.environ.get("PATCHPOOL_KILLS", "2"))


def forget(repo):
    """Make the project as it was before its first run."""
    for path in (*repo.root.glob("data/[!.]*/**/*.zarr"), repo.root / ".dvc/cache"):
        shutil.rmtree(path)
    (repo.root / "dvc.lock").unlink()
    return repo


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_run_killed_at_any_moment_ends_in_the_same_bytes(small, repo, seed):
    rng = np.random.default_rng(seed)
    with start(forget(repo).root, "dvc", "repro") as process:
        for _ in range(1 + (2 + 7 * seed) % 16):  # Each of the 16 stages in turn.
            next(line for line in process.stdout if line.startswith("Running stage"))
        time.sleep(rng.uniform(0.2, 0.7))
        os.killpg(process.pid, signal.SIGKILL)
    locks = [repo.root / name for name in (".dvc/tmp/rwlock", "dvc.lock")]
    if any(lock.exists() and not lock.read_bytes() for lock in locks):  # DVC empties, then writes.
        assert "lock" in repo.run("patchpool", "repair")
    repo.repro()
    assert repo.contents() == small.contents()


@pytest.fixture
def slow(repo):
    """A project whose SIFT stage has many chunks, and the bytes that it should come to."""
    repo.set("sift.dense", {"step": 1, "scales": [1, 2]})
    repo.repro("sift")
    expected = repo.contents("dense.zarr")
    return forget(repo), expected


def has_finished_chunks(repo):
    return lambda: len(list(repo.root.glob("data/.drafts/sift@dense/*/chunks/*.done"))) > 1


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGKILL])
def test_a_stage_resumes_at_its_last_finished_chunk(slow, kind):
    repo, expected = slow
    with start(repo.root, "dvc", "repro", "sift") as process:
        wait_for(process, has_finished_chunks(repo))
        os.killpg(process.pid, kind)
        assert "Traceback" not in process.stdout.read()
    assert not repo.contents("dense.zarr")
    repo.repro("sift")
    assert "sift@dense: resuming" in repo.output
    assert repo.contents("dense.zarr") == expected


def test_a_cluster_gives_the_same_bytes_even_if_a_worker_dies(slow):
    repo, expected = slow
    with (
        two_workers() as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid)
        with start(
            repo.root, "dvc", "repro", "sift", DASK_SCHEDULER_ADDRESS=cluster.scheduler_address
        ) as process:
            wait_for(process, has_finished_chunks(repo))
            assert all(client.run(lambda: "patchpool.stages.sift" in sys.modules).values())
            os.kill(next(iter(workers.values())), signal.SIGKILL)
            assert process.wait() == 0, process.stdout.read()
    assert repo.contents("dense.zarr") == expected


def test_every_stage_gives_the_same_bytes_on_a_cluster(everything, tmp_path):
    repo = forget(everything.copy(tmp_path / "project"))
    with two_workers() as cluster:
        repo.repro(DASK_SCHEDULER_ADDRESS=cluster.scheduler_address)
    assert repo.contents() == everything.contents()


def run_here(repo, monkeypatch, address):
    monkeypatch.chdir(repo.root)
    run_stage(address)


FULL_DISK = """
import errno, runpy
from patchpool.storage.store import Draft

def put_until_full(draft, name, values, put=Draft.put):
    put(draft, name, values)
    if name == "values/5":
        next((draft.path / name).glob("c.*")).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

Draft.put = put_until_full
runpy.run_module("patchpool.project.launch", run_name="__main__")
"""


def test_a_full_disk_loses_only_the_unfinished_chunk(slow):
    repo, expected = slow
    repo.repro("dataset")
    command = "python", "-c", FULL_DISK
    assert "The disk is full" in repo.run(*command, ok=False, DVC_STAGE="sift@dense")
    repo.repro("sift")
    assert "resuming, 5 of" in repo.output
    assert repo.contents("dense.zarr") == expected


DIES_AFTER_SEALING = """
import os, runpy
from patchpool.storage.store import Draft

Draft.seal = lambda *arguments, seal=Draft.seal: (seal(*arguments), os._exit(9))
runpy.run_module("patchpool.project.launch", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("address", "store"), [("pooled@spm", "vectors"), ("classifiers@spm", "classifiers")]
)
def test_a_kill_just_after_sealing_leaves_no_hollow_store(small, repo, address, store):
    shutil.rmtree(repo.root / f"data/{store}/spm.zarr")
    repo.run("python", "-c", DIES_AFTER_SEALING, ok=False, DVC_STAGE=address)
    repo.repro("--force", "--single-item", address)
    assert repo.contents() == small.contents()


def test_emptied_lock_files_are_repaired_without_computing(small, repo):
    for name in (".dvc/tmp/rwlock", "dvc.lock"):
        (repo.root / name).write_text("")
    repo.run("patchpool", "repair")
    assert repo.repro() == set()
    assert repo.contents() == small.contents()


def test_an_extraction_that_cannot_fit_stops_at_once(slow, monkeypatch):
    repo, _ = slow
    repo.repro("dataset")
    monkeypatch.setenv("PATCHPOOL_WORKERS", "1")
    usage = shutil.disk_usage(repo.root)._replace(free=10**7)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(PatchpoolError, match=r"needs about \d+MB more, and the disk has 10\.0MB"):
        run_here(repo, monkeypatch, "sift@dense")
    assert len(list(repo.root.glob("data/.drafts/*/*/chunks/*.done"))) == 1


@pytest.mark.parametrize("victim", ["data/images/train/grid_high/synthetic_000.png", "params.yaml"])
def test_an_input_that_changes_during_the_run_is_noticed(repo, monkeypatch, victim):
    put, file = Draft.put, forget(repo).root / victim
    content = file.read_bytes().replace(b"max_side: 640", b"max_side: 64") + b"\n"

    def put_and_meddle(draft, name, values):
        put(draft, name, values)
        if name == "digests":
            file.unlink()
            file.write_bytes(content)

    monkeypatch.setattr(Draft, "put", put_and_meddle)
    with pytest.raises(PatchpoolError, match="changed while"):
        run_here(repo, monkeypatch, "dataset")


def test_a_damaged_chunk_is_named_and_the_remedy_works(small, repo):
    repo.run("dvc", "checkout", "--relink", "--force")  # With hard links, the cache is damaged too.
    chunk = repo.root / "data/descriptors/dense.zarr/values/0/c.0.0"
    chunk.chmod(0o644)
    chunk.write_bytes(chunk.read_bytes()[:100])
    chunk.chmod(0o444)
    repo.set("codes.lsac.beta", 5)
    repo.repro(ok=False)
    assert "dense.zarr is not whole: values/0/c.0.0 is truncated" in repo.output
    assert "descriptors/dense.zarr" in repo.run("patchpool", "repair")
    repo.repro()
    assert repo.contents("dense.zarr") == small.contents("dense.zarr")
    assert "Every store is whole" in repo.run("patchpool", "repair")
