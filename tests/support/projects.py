"""Real projects, driven through the command line as a user would."""

import csv
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from patchpool.project.recipes import assign, editor

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent

EVERYTHING = """
dataset: {path: data/images}
split: {seed: 0}
sift:
  dense: {step: 4}
activations:
  conv: {backbone: test_resnet, weights: tiny.safetensors, layer: layer2, flip: true}
dictionaries:
  sift: {descriptors: dense, words: 16, method: gmm, unit_length: true, pca: 12, samples: 3000}
  conv: {descriptors: conv, words: 8, method: gmm, pool_sizes: [1, 2], weighting: descriptors}
codes:
  sift: {descriptors: dense, dictionary: sift}
  conv: {descriptors: conv, dictionary: conv}
regions:
  sift: {codes: sift, windows: [1x1, 2x3(2)], depth: 2}
  conv: {codes: conv, depth: 2}
pooled:
  sift_regions: {codes: sift, regions: sift, levels: [0, 2]}
  conv_regions: {codes: conv, regions: conv, levels: [1, 2]}
aggregates:
  sift_fisher: {descriptors: dense, dictionary: sift, encoding: fisher}
  conv_vlad_fv: {descriptors: conv, dictionary: conv}
summaries:
  token: {descriptors: conv}
reductions:
  compact: {vectors: conv_vlad_fv, sketch: 300, select: 100}
fusions:
  fused: {vectors: sift_fisher, other: token, judge: lda}
classifiers:
  sift_regions: {vectors: sift_regions, C: 1}
  conv_regions: {vectors: conv_regions}
  compact: {vectors: compact, recalibrate: true}
  fused: {vectors: fused, C: auto, method: lda}
"""
"""An entry in every section that needs no download, with each descriptor in each encoder."""

SMALL = ("--recipe", "regions", "--set", "dictionaries.words.words=32")
QUICK = (
    "--recipe",
    "spm",
    "--set",
    "dictionaries.words={descriptors: dense, words: 64, samples: 5000}",
)

LIGHT_SIFT = [f"--set=dictionaries.{name}.words=48" for name in ("mixture", "centres", "words")]
"""For the recipe best-sift."""


def environment(**more):
    identity = {
        f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    return os.environ | identity | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"} | more


def run(folder, *command, ok=True, **more):
    """The command's output. It must succeed or fail as `ok` says, and never with a traceback."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environment(**more),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert (done.returncode == 0) == ok, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def start(folder, *command, **more):
    """A process that hears Ctrl-C, even if the tests were started in the background."""
    return subprocess.Popen(
        command,
        cwd=folder,
        env=environment(**more),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def two_workers():
    from distributed import LocalCluster

    dashboards = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **dashboards)


class Repo:
    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root, images, *options):
        run(root.parent, "patchpool", "init", root, "--images", images, *options)
        return cls(root)

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Repo(root)

    def run(self, *command, **options):
        return run(self.root, *command, **options)

    def repro(self, *arguments, **options):
        """The stages whose commands ran, but for `photos`. `output` keeps what was printed."""
        self.output = self.run("dvc", "repro", *arguments, **options)
        return set(re.findall(r"Running stage '(.*)':", self.output)) - {"photos"}

    def edit(self, change):
        params = editor().load(self.root / "params.yaml")
        change(params)
        editor().dump(params, self.root / "params.yaml")

    def set(self, key, value):
        self.edit(lambda params: assign(params, key, value))

    def table(self, name):
        with (self.root / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def metrics(self, classifier="spm"):
        return json.loads((self.root / "results" / classifier / "metrics.json").read_text())

    def label(self, rows, **options):
        """`patchpool label`, for (path, label) pairs."""
        with (table := self.root.with_suffix(".csv")).open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *rows])
        return self.run("patchpool", "label", table, **options)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Results")

    def share(self, remote):
        self.run("dvc", "remote", "add", "--default", "team", remote)
        self.commit()
        self.run("dvc", "push", "--run-cache")

    def clone(self, root, *options):
        run(root.parent, "git", "clone", *options, self.root, root)
        return Repo(root)

    def contents(self, pattern="*.zarr"):
        """A hash of every file of the stores that match."""
        stores = self.root.glob(f"data/[!.]*/**/{pattern}")
        files = (file for store in stores for file in store.rglob("*") if file.is_file())
        return {
            str(f.relative_to(self.root)): hashlib.sha1(f.read_bytes()).hexdigest() for f in files
        }


def truth(path):
    """The class of a photo in the project `started`."""
    return re.search(r"(rings|grid)_(high|low)", path)[0]


def write_photos(root, pictures, train=None):
    """Class folders, under train/ and test/ if `train` says how many of each class train."""
    for picture in pictures:
        number = int(picture.name[-7:-4])
        part = "" if train is None else "train" if number < train else "test"
        (root / part / picture.label).mkdir(parents=True, exist_ok=True)
        picture.image.save(root / part / picture.label / picture.name)
    return root
