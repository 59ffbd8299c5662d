import importlib.util
import os
import shutil

import numpy as np
import pytest
from hypothesis import settings

from patchpool.datasets.synthetic import generate
from support.projects import EVERYTHING, SMALL, Repo, write_photos

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def need():
    """Skips a test that lacks an optional module or program, or where nothing may skip, fails."""

    def need(name):
        if not (shutil.which(name) or importlib.util.find_spec(name)):
            (pytest.fail if os.environ.get("PATCHPOOL_NO_SKIPS") else pytest.skip)(f"needs {name}")

    return need


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def pictures():
    return list(generate(classes=3, per_class=30, size=96))


@pytest.fixture(scope="session")
def photos(tmp_path_factory, pictures):
    return write_photos(tmp_path_factory.mktemp("photos"), pictures, train=20)


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """Random weights for timm's smallest ResNet."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), path)
    return path


def build_once(tmp_path_factory, name, build):
    """A project that test processes share. They only read it, and work on copies."""
    from filelock import FileLock

    base = tmp_path_factory.getbasetemp()
    root = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / name
    with FileLock(f"{root}.lock"):
        if not root.exists():
            repo = build(root)
            repo.repro()
            repo.commit()
    return Repo(root)


@pytest.fixture(scope="session")
def everything(tmp_path_factory, photos, tiny_weights):
    def build(root):
        repo = Repo.create(root, photos, *SMALL)
        shutil.copy(tiny_weights, root / "data/weights")
        (root / "params.yaml").write_text(EVERYTHING)
        return repo

    return build_once(tmp_path_factory, "everything", build)


@pytest.fixture(scope="session")
def small(tmp_path_factory, photos):
    return build_once(tmp_path_factory, "small", lambda root: Repo.create(root, photos, *SMALL))


@pytest.fixture
def repo(small, tmp_path):
    """A finished project with the recipe `regions`, free to be changed."""
    return small.copy(tmp_path / "project")
