"""Stages that are forked from a standby behave like processes of their own."""

import os
import signal
import sys
import time

import psutil
import pytest

from support.projects import start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a standby")

STAGE = """
import os, sys, time
from pathlib import Path
from patchpool import Step

class Last(Step):
    reads, writes, suffix = ("classifiers",), "last", ""

    @classmethod
    def run(cls, stage):
        print("numba" in sys.modules, os.getppid(), os.environ["MARK"], file=sys.stderr)
        Path("data/last/one").mkdir(parents=True)
        Path("pid.partial").write_text(str(os.getpid()))
        Path("pid.partial").replace("pid")
        {then}
"""


@pytest.fixture
def two_stages(repo):
    """A project whose second stage to run does what the test says."""

    def prepare(then):
        (repo.root / "stages").mkdir()
        (repo.root / "stages/last.py").write_text(STAGE.format(then=then))
        repo.set("last.one", {"classifiers": "spm"})
        repo.run("patchpool", "upgrade")
        return repo

    return prepare


def has_ended(pid):
    for _ in range(500):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False


@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/sh"])
def test_later_stages_start_loaded_and_the_standby_ends_with_dvc(two_stages, shell):
    repo = two_stages("pass")
    repo.repro(SHELL=shell, MARK="marked")
    [(loaded, standby, _)] = [row.split() for row in repo.output.splitlines() if "marked" in row]
    assert loaded == "True"
    assert has_ended(int(standby))


def test_a_stage_that_dies_fails_the_run(two_stages):
    repo = two_stages("os.kill(os.getpid(), 9)")
    repo.repro(ok=False, MARK="")
    assert "The stage was killed" in repo.output


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_command_ends_its_work(two_stages, kind):
    repo = two_stages("time.sleep(600)")
    with start(repo.root, "dvc", "repro", MARK="") as dvc:
        while not (repo.root / "pid").exists():
            assert dvc.poll() is None
            time.sleep(0.02)
        os.kill(psutil.Process(dvc.pid).children(recursive=True)[-1].pid, kind)
        assert has_ended(int((repo.root / "pid").read_text()))
        assert "Traceback" not in dvc.stdout.read()
        assert dvc.wait()


def test_it_can_be_switched_off(two_stages):
    repo = two_stages("print('parent', open(f'/proc/{os.getppid()}/cmdline').read())")
    repo.repro(PATCHPOOL_STANDBY="0", MARK="", SHELL="/bin/bash")
    assert "dvc\0repro" in repo.output
