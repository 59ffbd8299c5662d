"""Recorded outputs of every step. Run this file to record them anew, after raising a revision.

Each step is checked on the recorded outputs of those before it, so rounding cannot add up.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from patchpool.engine.sections import Sections
from patchpool.project import template
from patchpool.project.execute import run_stage
from patchpool.project.params import read_params
from patchpool.storage.store import Store, store_path

FOLDER = Path(__file__).parents[1] / "golden"
_NEW = "is not recorded yet"
WITHOUT = "downloads", "photos", "report"  # They make no arrays.


def open_store(root, name):
    return Store(root / store_path(name))


def revisions():
    with zipfile.ZipFile(FOLDER / "outputs.zip") as archive:
        return json.loads(archive.read("revisions.json"))


def unpack():
    shutil.unpack_archive(FOLDER / "outputs.zip")
    shutil.copy(FOLDER / "params.yaml", ".")
    template.start_dvc(Path())
    template.install(Path())
    write_weights()


def write_weights():
    """Weights for timm's smallest ResNet, the same with any version of torch."""
    import timm

    rng, state = np.random.RandomState(0), timm.create_model("test_resnet").state_dict()
    weights = {
        name: rng.normal(w.ndim < 2, 0.1, tuple(w.shape)).astype("f4")
        for name, w in sorted(state.items())
        if w.ndim
    }
    Path("data/weights").mkdir(parents=True, exist_ok=True)
    save_file(weights, "data/weights/tiny.safetensors")


def differences(section):
    """Run the section's stages in the current folder, and name the arrays that now differ."""
    unpack()
    entries, found = [entry for entry in read_params() if entry.kind.section == section], []
    assert entries, f"Give {section} an entry in {FOLDER / 'params.yaml'}."
    for entry in entries:
        paths = [Path("data", entry.name.removesuffix(entry.kind.suffix) + entry.kind.suffix)]
        stores = [out for out in entry.kind.dvc.get("outs", []) if out.endswith(".zarr")]
        paths += [Path(out.replace("${key}", entry.key)) for out in stores]
        if not paths[0].exists():
            found.append(f"{entry} {_NEW}")
            continue
        recorded = [path.rename(Path(f"{path}.recorded")) for path in paths]
        run_stage(entry.address)
        for old, new in zip(recorded, paths, strict=True):
            then, now = arrays(old), thinned(new) if has_pictures(new) else arrays(new)
            found += [f"{new}: {k}" for k in then | now if not is_close(then.get(k), now.get(k))]
    return found


def arrays(path):
    if path.is_file():
        return load_file(path)
    if not (path / "zarr.json").exists():
        from PIL import Image

        return {file.relative_to(path): np.asarray(Image.open(file)) for file in path.glob("*/*")}
    names = (key.removesuffix("/zarr.json") for key in Store(path).attrs["checksums"])
    return {
        name: Store(path).read(name)
        for name in names
        if any((path / name).glob("c.*")) or (path / name / "c").exists()
    }


def has_pictures(path):
    """No step reads these stores, so a sample of their pixels is all that is recorded."""
    return path.parent.as_posix() in ("data/findings/maps", "data/findings/words")


def thinned(path):
    return {k: v.ravel()[:: 1 + v.size // 5000].copy() for k, v in arrays(path).items()}


def is_close(then, now):
    """Another processor rounds a few values the other way."""
    if then is None or now is None or then.shape != now.shape:
        return False
    if then.dtype.kind not in "fu":
        return np.array_equal(then, now)
    slack = 1 if then.dtype.kind == "u" else 2e-3 * np.abs(then[np.isfinite(then)]).max(initial=0)
    return np.isclose(then.astype(float), now.astype(float), rtol=0, atol=slack).mean() >= 0.99


def record():
    steps, recorded = Sections(), revisions()
    for section in set(steps) - set(WITHOUT):
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            is_same = recorded.get(section) == steps[section].revision
            if is_same and any(_NEW not in found for found in differences(section)):
                sys.exit(f"The results of {section} have changed: raise its revision first.")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        unpack()
        for command in (["git", "init"], [sys.executable, "-m", "dvc", "repro"]):
            subprocess.run(command, check=True)
        pack({section: step.revision for section, step in steps.items()})


def pack(numbers):
    for store in filter(has_pictures, list(Path().glob("data/*/*/*.zarr"))):
        sample = thinned(store)
        shutil.rmtree(store)
        save_file(sample, store)
    with zipfile.ZipFile(FOLDER / "outputs.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("revisions.json", json.dumps(numbers))
        for file in sorted(Path().glob("data/[!.]*/**/[!.]*")):
            if file.is_file() and file.name != "tiny.safetensors":
                archive.write(file)


if __name__ == "__main__":
    record()
