"""It starts wherever Python does. `.ci/run` repeats this file on other Pythons and versions."""

import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.projects import LIGHT_SIFT, TOOLS, Repo, run


def test_from_photos_to_labels_without_activating(photos, tmp_path):
    (bare := tmp_path / "bin").mkdir()
    (bare / "git").symlink_to(shutil.which("git"))
    (tmp_path / "sitecustomize.py").write_text("import os; vars(os).pop('pidfd_open', None)")

    def call(folder, program, *arguments):
        return run(folder, TOOLS / program, *arguments, PATH=str(bare), PYTHONPATH=str(tmp_path))

    project = tmp_path / "project"
    call(
        tmp_path,
        "patchpool",
        "init",
        project,
        "--images",
        photos,
        "--recipe",
        "best-sift",
        *LIGHT_SIFT,
    )
    call(project, "python", "-m", "dvc", "repro", "dataset")
    call(project, "dvc", "repro")
    assert "date" not in call(project, "patchpool", "results")
    call(project, "patchpool", "export", "best", "-o", "model", "--refit")
    rows = call(project, "patchpool", "predict", "model", photos / "test").splitlines()[1:]
    assert sum(f"/{row.split(',')[1]}/" in row for row in rows) >= 28


def test_a_backbone_from_photos_to_labels(need, photos, tmp_path, tiny_weights):
    changes = {"backbone": "test_resnet", "weights": "tiny.safetensors", "layer": "layer1"}
    options = [f"--set=activations.conv.{key}={value}" for key, value in changes.items()]
    (weights := tmp_path / "project/data/weights").mkdir(parents=True)
    shutil.copy(tiny_weights, weights)
    repo = Repo.create(tmp_path / "project", photos, "--recipe", "vlad-fv", *options)
    repo.repro("classifiers@vlad")
    repo.run("patchpool", "export", "vlad", "-o", "model")
    rows = repo.run("patchpool", "predict", "model", photos / "train").splitlines()[1:]
    assert sum(f"/{row.split(',')[1]}/" in row for row in rows) >= 55


def test_a_checkout_with_windows_line_ends_reruns_nothing(repo, tmp_path):
    repo.share(tmp_path / "shared")
    mate = repo.clone(tmp_path / "mate", "--config", "core.autocrlf=true")
    assert b"\r\n" in (mate.root / "params.yaml").read_bytes()
    assert mate.repro("--pull", "--allow-missing") == set()


NOWHERE_TO_WRITE = """
import numpy as np
from numba.core import caching

for locator in caching.CacheImpl._locator_classes:
    locator.from_function = classmethod(lambda *_: None)
from patchpool.kernels.normalise import signed_root
print(signed_root(np.array([2.25]))[0])
"""


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    assert run(tmp_path, sys.executable, "-c", NOWHERE_TO_WRITE).strip() == "1.5"


NEAREST = """
import sys
import numpy as np
from llvmlite import binding

features = binding.get_host_cpu_features()
features["avx512bw"] = sys.argv[1] == "wide"
binding.get_host_cpu_features = lambda: features
from patchpool.kernels.nearest import Codebook

words, points = np.random.default_rng(0).normal(size=(2, 200, 16))
expected = ((points[:, None] - words) ** 2).sum(2).argmin(1)
assert (Codebook(words).nearest(points, 1)[0][:, 0] == expected).all()
"""


def test_a_generic_cache_of_kernels_suits_another_processor(tmp_path):
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    for processor in ("wide", "narrow"):
        run(tmp_path, sys.executable, "-c", NEAREST, processor, **generic)


LOAD = """
import patchpool
try:
    patchpool.Activations(backbone="resnet18.a1_in1k").transform([[[0] * 64] * 64])
except patchpool.PatchpoolError as error:
    print(error)
"""


def test_the_hub_is_asked_once_if_it_is_down_and_never_for_cached_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHPOOL_RUNTIME", "torch")  # A converted network needs no weights at all.
    asked = []

    class Down(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.connection.shutdown(socket.SHUT_RDWR)

    assert "cannot be had" not in run(tmp_path, sys.executable, "-c", LOAD)
    with ThreadingHTTPServer(("127.0.0.1", 0), Down) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        assert "cannot be had" not in run(tmp_path, sys.executable, "-c", LOAD, **hub)
        assert not asked
        output = run(tmp_path, sys.executable, "-c", LOAD, HF_HOME=str(tmp_path), **hub)
        server.shutdown()
    assert ("cannot be had" in output, len(asked)) == (True, 1)
