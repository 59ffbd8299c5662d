"""The recipe `best` against linear probes written in torch, on 600 photos."""

import json
import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

from patchpool import Project
from processes import run
from timing import OURS, Race, seconds

_PHOTOS = 600


def default_recipe_races(entries, scratch):
    root, photos, listing = scratch / "best", scratch / "photos", scratch / "photos.json"
    for number, entry in enumerate(entries[:_PHOTOS]):
        (folder := photos / entry.label).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(entry.file, folder / f"{number}{entry.file.suffix}")
    for size in ("small", "base"):
        hf_hub_download(f"timm/vit_{size}_patch14_dinov2.lvd142m", "model.safetensors")
    caches = {
        "PATCHPOOL_CACHE": str(scratch / "networks"),
        "NUMBA_CACHE_DIR": str(scratch / "kernels"),
    }

    def prepare():
        shutil.rmtree(root, ignore_errors=True)
        run(scratch, "patchpool", "init", root, "--images", photos, "--recipe", "best")

    def ours(*command):
        return lambda: run(root, *command, **caches)

    def script(size, *arguments):
        file = Path(__file__).with_name("probe_script.py")
        return lambda: run(scratch, sys.executable, file, size, *arguments)

    prepare()
    print(f"\nThe very first run of best on a machine: {seconds(ours('dvc', 'repro'))[0]:.1f} s")
    project = Project(root)
    paths = [str(photos / path) for path in project.paths]
    train = set(project.splits[0][0].tolist())
    marks = [sample in train for sample in range(len(paths))]
    listing.write_text(
        json.dumps({"paths": paths, "labels": project.labels.tolist(), "train": marks})
    )
    script("small", "fit", listing)()

    cold = {OURS: ours("dvc", "repro"), "the base script": script("base", "fit", listing)}
    yield Race("Cold `dvc repro`, recipe best", cold, 1, before=prepare, warms_up=False)
    for folder in ("", "data/descriptors", "data/vectors"):
        print(" ", run(root, "du", "-sh", folder or ".").strip().replace("\t", " in "))
    ours("patchpool", "export", "best", "-o", "model")()
    new = [str(entry.file) for entry in entries[-_PHOTOS:]]  # Unseen, if the set has enough.
    for some, target in ((new[:1], 3), (new, 2)):
        rivals = {
            f"the {size} script": script(size, "predict", *some) for size in ("small", "base")
        }
        runners = {OURS: ours("patchpool", "predict", "model", *some), **rivals}
        yield Race(
            f"`patchpool predict`, {len(some)} of the photos",
            runners,
            target,
            warms_up=len(some) == 1,
        )
