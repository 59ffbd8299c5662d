"""Time and peak memory of each stage of the recipe `regions`, as a data set is multiplied.

Each further copy of an image loses another row of pixels, so that all are distinct. The copies are
nearly alike, so the accuracies mean nothing.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from PIL import Image

from patchpool.datasets.find import find_images
from patchpool.datasets.listing import Place
from patchpool.runtime import parallel
from processes import run


def multiply(entries, times, root, labels):
    ranks = Counter()
    folders = []
    for entry in entries:
        ranks[entry.label] += 1
        is_unlabelled = labels and ranks[entry.label] > labels
        folders.append(
            "unlabelled" if is_unlabelled else Path("" if labels else entry.part, entry.label)
        )

    def write(numbered):
        number, entry = numbered
        (folder := root / folders[number]).mkdir(parents=True, exist_ok=True)
        image = Image.open(entry.file)
        for copy in range(times):
            home = root / "unlabelled" if labels and copy else folder
            image.crop((0, copy, *image.size)).save(home / f"{number}_{copy}.jpg", quality=90)

    (root / "unlabelled").mkdir(parents=True)
    parallel.each(write, enumerate(entries))


def watch(project, *targets):
    """Run `dvc repro`, and return each stage's seconds and peak resident bytes."""
    seconds, peaks, last = Counter(), Counter(), time.monotonic()
    command = ["dvc", "repro", *targets]
    dvc = psutil.Popen(command, cwd=project, stdout=subprocess.DEVNULL, process_group=0)
    while dvc.poll() is None:
        time.sleep(0.05)
        passed, last = time.monotonic() - last, time.monotonic()
        with suppress(psutil.Error, ProcessLookupError, KeyError, IndexError):
            stage = dvc.children()[0].environ()["DVC_STAGE"]
            seconds[stage] += passed
            for pid in psutil.pids():  # A stage that the standby forks is no child of DVC's.
                if pid != dvc.pid and os.getpgid(pid) == dvc.pid:
                    peaks[stage] = max(peaks[stage], psutil.Process(pid).memory_info().rss)
    if dvc.returncode:
        raise SystemExit("dvc repro failed")
    return seconds, peaks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="class folders")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 3, 10])
    parser.add_argument("--labels", type=int, help="recipe spm, with only so many labels a class")
    options = parser.parse_args()
    entries = find_images(Place(path=str(options.images))).entries
    for times in options.times:
        with tempfile.TemporaryDirectory() as scratch:
            multiply(entries, times, Path(scratch, "images"), options.labels)
            recipe = "spm" if options.labels else "regions"
            choices = "--images", "images", "--recipe", recipe, "--set", "split.nested=false"
            run(scratch, "patchpool", "init", "project", *choices)
            last = "report" if options.labels else "classifiers@regions"
            seconds, peaks = watch(Path(scratch, "project"), last)
        print(f"\n{times * len(entries):,} images")
        for stage, took in seconds.items():
            print(f"  {stage:24}{took:7.1f} s {peaks[stage] / 1e9:6.2f} GB", flush=True)
