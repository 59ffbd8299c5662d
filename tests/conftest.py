import importlib.util
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from patchpool.datasets.synthetic import generate
from support.projects import EVERYTHING, QUICK, SMALL, Repo, write_photos

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

SLOW = "pipeline install sharing teams interruptions photos labelling docs starting review project"


def pytest_collection_modifyitems(items):
    """The slow files start first, so that the test processes finish together."""
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(SLOW.split())}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.fixture(scope="session")
def need():
    """Skips a test that lacks an optional module or program, or where nothing may skip, fails."""

    def need(name):
        if not (shutil.which(name) or importlib.util.find_spec(name)):
            (pytest.fail if os.environ.get("PATCHPOOL_NO_SKIPS") else pytest.skip)(f"needs {name}")

    return need


@pytest.fixture(scope="session", autouse=True)
def _converted_networks(tmp_path_factory):
    """They are kept for all test processes, and out of the user's own cache."""
    os.environ["PATCHPOOL_CACHE"] = str(shared_folder(tmp_path_factory) / "networks")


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


def shared_folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base


def build_once(tmp_path_factory, name, build, **variables):
    """A project that test processes share. They only read it, and work on copies."""
    from filelock import FileLock

    root = shared_folder(tmp_path_factory) / name
    with FileLock(f"{root}.lock"):
        if not root.exists():
            repo = build(root)
            repo.repro(**variables)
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


@pytest.fixture(scope="session")
def started(tmp_path_factory, pictures):
    """Four labelled photos of each class, and 78 without a label, named as `LABEL-NUMBER.png`."""

    def build(root):
        source = tmp_path_factory.mktemp("few")
        write_photos(source / "few", [p for p in pictures if p.name < "synthetic_004"])
        (source / "new").mkdir()
        for picture in (p for p in pictures if p.name >= "synthetic_004"):
            picture.image.save(source / "new" / f"{picture.label}-{picture.name[-7:]}")
        return Repo.create(root, source / "few", "--unlabelled", source / "new", *QUICK)

    return build_once(tmp_path_factory, "started", build)


@pytest.fixture
def loop(started, tmp_path):
    """A copy of `started`, free to be changed."""
    return started.copy(tmp_path / "project")


@pytest.fixture(scope="session")
def best(tmp_path_factory, photos):
    """The default recipe, exported as `model`. `contacts` lists every host that a run asked for."""
    from huggingface_hub import hf_hub_download

    hf_hub_download("timm/vit_small_patch14_dinov2.lvd142m", "model.safetensors")
    watch = shared_folder(tmp_path_factory) / "watch"
    watch.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).parent / "support/watch.py", watch / "sitecustomize.py")
    fresh = {"PYTHONPATH": str(watch), "PATCHPOOL_CACHE": str(watch / "networks")}
    repo = build_once(tmp_path_factory, "best", lambda root: Repo.create(root, photos), **fresh)
    repo.contacts, repo.model = watch / "contacts", tmp_path_factory.mktemp("best") / "model"
    repo.run("patchpool", "export", "best", "-o", repo.model, **fresh)
    repo.watched, repo.converted = fresh, {"PATCHPOOL_CACHE": fresh["PATCHPOOL_CACHE"]}
    return repo


@pytest.fixture(scope="module")
def browser(need):
    need("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tab(browser):
    """Opens addresses. No page may have an error in its script, or load from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1200, "height": 900}), []
    context.set_default_timeout(60_000)

    def watch(request):
        if not request.url.startswith(("file:", "data:", "http://127.0.0.1:")):
            faults.append(request.url)

    def open_(address, width=1200):
        (page := context.new_page()).set_viewport_size({"width": width, "height": 900})
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: faults.append(what))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", watch)
        page.goto(address)
        return page

    yield open_
    context.close()
    assert faults == []
