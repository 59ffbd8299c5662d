"""The backbone stage against a plain timm loop."""

import shutil
from pathlib import Path

import numpy as np

import patchpool
from patchpool.kernels.normalise import unit_length
from patchpool.runtime.devices import best_device
from processes import run, run_stage
from timing import OURS, Race


def backbone_race(entries, scratch, precision):
    """Both are timed as whole processes, from files to files."""
    device, root = best_device(), scratch / precision
    entries = entries[: 120 if device == "cpu" else None]
    for number, entry in enumerate(entries):
        (folder := scratch / "some" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(entry.file, folder / f"{number:06}{entry.file.suffix}")
    changes = "size=448", f"precision={precision}"
    options = "--recipe=vlad-fv", *(f"--set=activations.conv.{change}" for change in changes)
    run(scratch, "patchpool", "init", root, "--images", scratch / "some", *options)
    run(root, "dvc", "repro", "split")

    def judge(*_):
        project, plain = patchpool.Project(root), np.load(root / "plain.npy", mmap_mode="r")
        pairs = [
            (project.grids("descriptors/conv", sample)[0][0].values, plain[row].transpose(1, 2, 0))
            for row, sample in enumerate(np.argsort(project.paths)[:20])
        ]
        each = [np.vecdot(*(unit_length(x.astype("f4").ravel()) for x in pair)) for pair in pairs]
        return np.mean(each) >= 0.999, f"cosine {np.mean(each):.4f}, at least {min(each):.4f}"

    runners = {
        OURS: lambda: run_stage(root, "activations@conv", "descriptors/conv"),
        "float32 timm loop": lambda: run(
            root, "python", Path(__file__).with_name("plain_loop.py"), device
        ),
    }
    title = f"VGG-16 at 448 px, {len(entries):,} images, on {device}, {precision}"
    return Race(
        title,
        runners,
        2.3 if precision == "mixed" else 1,
        judge,
        61.4e9 * len(entries) * (device == "cpu"),
        warms_up=False,
    )
