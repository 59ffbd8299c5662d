"""`dvc repro` against the in-memory script, and the time of everything else that users wait for."""

import json
import re
import shutil
import sys
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np

from patchpool import Project
from processes import run
from timing import OURS, Race, seconds


class Trial:
    """A fresh project with the recipe `spm`, which can be made cold again."""

    def __init__(self, images, scratch):
        self.root, self._images, self._list = scratch / "project", images, scratch / "list.json"
        self._values = (1 + step / 1000 for step in count())
        self.prepare()
        self.first_run = seconds(lambda: self.repro(NUMBA_CACHE_DIR=str(scratch / "empty")))[0]
        self.prepare()
        self.repro()  # Fills the usual cache of compiled kernels.
        project = Project(self.root)
        self.paths = [str(images / path) for path in project.paths]
        train = np.isin(np.arange(len(self.paths)), project.splits[0][0])
        listing = {"paths": self.paths, "labels": project.labels.tolist(), "train": train.tolist()}
        self._list.write_text(json.dumps(listing))

    def prepare(self):
        shutil.rmtree(self.root, ignore_errors=True)
        options = "--images", self._images, "--recipe", "spm"
        run(self.root.parent, "patchpool", "init", self.root, *options)

    def repro(self, **more):
        run(self.root, "dvc", "repro", **more)
        return json.loads((self.root / "results/spm/metrics.json").read_text())["accuracy"]

    def change_c(self):
        params = self.root / "params.yaml"
        params.write_text(re.sub(r"\bC: \S+", f"C: {next(self._values)}", params.read_text()))
        return self.repro()

    def script(self):
        return float(
            run(self.root, sys.executable, Path(__file__).with_name("peer_script.py"), self._list)
        )

    def races(self):
        def judge(ours, theirs):
            return ours > theirs - 0.015, f"accuracy {ours:.1%} against {theirs:.1%}"

        cold = {OURS: self.repro, "in-memory script": self.script}
        yield Race(
            "Cold `dvc repro`, recipe spm", cold, 2, judge, before=self.prepare, warms_up=False
        )
        yield Race("`dvc repro` after changing C", {**cold, OURS: self.change_c}, 5, judge)

    def print_waits(self):
        fit = "import json, sys, patchpool; d = json.load(open(sys.argv[1])); "
        fit += "X, y = zip(*[row[:2] for row in zip(*d.values()) if row[2]]); "
        fit += "patchpool.ImageClassifier('spm').fit(X, y)"
        commands = {
            "patchpool --help": ["patchpool", "--help"],
            "dvc repro, nothing to do": ["dvc", "repro"],
            "dvc repro, the report alone": ["dvc", "repro", "--force", "--single-item", "report"],
            "patchpool export": ["patchpool", "export", "spm", "-o", "model"],
            "patchpool predict, one photo": ["patchpool", "predict", "model", self.paths[0]],
            f"patchpool predict, {len(self.paths):,} photos": [
                "patchpool",
                "predict",
                "model",
                "data/images",
            ],
            "patchpool explain": ["patchpool", "explain", "model", self.paths[0], "-o", "why.png"],
            "ImageClassifier('spm').fit": [sys.executable, "-c", fit, self._list],
        }
        print(f"\nThe very first `dvc repro`, with every kernel compiled: {self.first_run:.1f} s")
        for name, command in commands.items():
            took = median(seconds(lambda: run(self.root, *command))[0] for _ in range(3))  # noqa: B023
            print(f"{name}: {took:.2f} s", flush=True)
