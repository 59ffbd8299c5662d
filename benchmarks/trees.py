"""Learning 2,048 trees, against the coding that they learn from. Both are whole stages."""

from processes import run, run_stage
from timing import OURS, Race


def trees_race(images, scratch):
    root = scratch / "trees"
    changes = {
        "split.train_per_class": 30,
        "split.test_per_class": 30,
        "sift.dense.step": 6,
        "dictionaries.words.words": 2048,
        "regions.trees.windows": "[4(2)x4(2)]",
    }
    options = [f"--set={key}={value}" for key, value in changes.items()]
    run(scratch, "patchpool", "init", root, "--images", images, "--recipe", "regions", *options)
    run(root, "dvc", "repro", "codes")

    runners = {
        OURS: lambda: run_stage(root, "regions@trees", "regions/trees"),
        "our own LSaC stage": lambda: run_stage(root, "codes@lsac", "codes/lsac"),
    }
    return Race("2,048 trees, 4(2)x4(2), 30 training images per class", runners, 1)
