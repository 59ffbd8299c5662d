"""Time patchpool beside its peers, in turn, on the same cores and images."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from patchpool.datasets.find import find_images
from patchpool.datasets.listing import Place
from timing import machine_rates, run_race

STEPS = "sift", "kmeans", "lsac", "gmm", "aggregates", "selection", "sketch", "svm"
PARTS = "best", "pipeline", *STEPS, "trees", "backbone", "backbone32", "gpu"


def races(parts, images, scratch):
    entries = find_images(Place(path=str(images))).entries
    random.Random(0).shuffle(entries)
    if "best" in parts:
        from default_recipe import default_recipe_races

        yield from default_recipe_races(entries, scratch)
    if "pipeline" in parts:
        from end_to_end import Trial

        trial = Trial(images, scratch)
        yield from trial.races()
        trial.print_waits()
    if chosen := [name for name in STEPS if name in parts]:
        from steps import Steps

        steps = Steps(entries)
        yield from (getattr(steps, name)() for name in chosen)
    if "trees" in parts:
        from trees import trees_race

        yield trees_race(images, scratch)
    for part, precision in (("backbone", "mixed"), ("backbone32", "float32")):
        if part in parts:
            from backbone import backbone_race

            yield backbone_race(entries, scratch, precision)
    if "gpu" in parts:
        from gpu_encoders import gpu_encoder_races

        yield from gpu_encoder_races(entries)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="class folders")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rates = machine_rates()
    print(f"Floors: {rates[0] / 5e8:.0f} GFLOP/s in float32, {rates[1] / 1e9:.0f} GB/s copied")
    with tempfile.TemporaryDirectory() as scratch:
        every = races(options.only, options.images.absolute(), Path(scratch))
        verdicts = [run_race(race, options.rounds, rates) for race in every]
    sys.exit(0 if all(verdicts) else "Some results disagree.")
