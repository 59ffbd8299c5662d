"""From a wheel and from a git address to predictions, in fresh environments without torch."""

import os
import shutil
import sys

import pytest

from support.projects import LIGHT_SIFT, QUICK, ROOT, run


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the checkout's files as they are now."""
    root = tmp_path_factory.mktemp("source")
    for name in run(
        ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard"
    ).splitlines():
        if (ROOT / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, root / name)
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Source"]):
        run(root, "git", *command)
    return root


@pytest.mark.parametrize(("origin", "options"), [("wheel", LIGHT_SIFT), ("git", QUICK)])
def test_installed_use(source, best, photos, tmp_path, origin, options):
    run(tmp_path, sys.executable, "-m", "venv", "environment")
    path = f"{tmp_path / 'environment/bin'}{os.pathsep}{os.defpath}"

    def installed(*command, folder=tmp_path, ok=True):
        return run(folder, *command, ok=ok, PATH=path, PYTHONPATH="")

    if origin == "wheel":
        installed("pip", "wheel", "--no-deps", source)
        installed("pip", "install", "--no-compile", next(tmp_path.glob("patchpool-*.whl")))
    else:
        installed("pip", "install", "--no-compile", f"git+{source.as_uri()}")
    assert next(tmp_path.glob("environment/lib/*/site-packages/patchpool/py.typed")).exists()
    assert installed("python", "-m", "patchpool", "--version").startswith("patchpool 0.")
    assert "patchpool init birds" in installed("patchpool", "--help")
    assert "zhang2017-dogs" in installed("patchpool", "recipes")
    assert '".[deep]"' in installed("patchpool", "init", "deep", "--recipe", "vlad-fv", ok=False)

    output = installed("patchpool", "init", "project", "--images", photos, *options)
    assert ("Choosing the recipe best-sift" in output) == (origin == "wheel")
    project = tmp_path / "project"
    assert (project / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    installed("dvc", "repro", folder=project)
    installed(
        "patchpool",
        "export",
        "spm" if origin == "git" else "best",
        "-o",
        "../model",
        folder=project,
    )
    shutil.rmtree(project)
    rows = [
        row.split(",")
        for row in installed("patchpool", "predict", "model", photos / "train").splitlines()
    ]
    assert (rows[0], len(rows)) == (["path", "label", "score", "status"], 61)
    assert sum(f"/{label}/" in file for file, label, *_ in rows[1:]) >= 55

    assert not list(tmp_path.glob("environment/lib/*/site-packages/torch"))
    predict = "patchpool", "predict", best.model, photos / "test/grid_high"
    assert installed(*predict) == run(tmp_path, *predict)
