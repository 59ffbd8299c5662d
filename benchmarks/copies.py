"""How many near copies of each kind are found among some photos, and the time as a set grows.

Larger sets are made of mosaics of four photos, so that all of their images are distinct.
"""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from patchpool.datasets.copies import find_copies, thumbnail
from patchpool.datasets.decode import Reading
from patchpool.datasets.files import images_under
from patchpool.datasets.sources import load_image
from timing import seconds


def cut(image, share):
    return image.crop((round(share * image.width), round(share * image.height), *image.size))


EDITS = {
    "re-saved": lambda image: image,
    "halved": lambda image: image.reduce(2),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "2% cut": lambda image: cut(image, 0.02),
    "5% cut": lambda image: cut(image, 0.05),
}


def race(count, original, rng):
    """Add 1,200 copies to `count` images, and print how many of each kind are found."""
    chosen, edits, copies = rng.choice(count, 1200, replace=count < 1200), [*EDITS.values()], []
    for number, source in enumerate(chosen):
        edits[number % len(edits)](original(source)).save(file := io.BytesIO(), "JPEG", quality=70)
        copies.append(file.getvalue())

    def load(at):
        return original(at) if at < count else Image.open(io.BytesIO(copies[at - count]))

    thumbnails = np.array([thumbnail(load(at)) for at in range(count + len(copies))])
    took, firsts = seconds(lambda: find_copies(thumbnails, load))
    hits = (firsts[count:] == firsts[chosen]).reshape(-1, len(edits)).mean(axis=0)
    shares = ", ".join(f"{name} {hit:.1%}" for name, hit in zip(EDITS, hits, strict=True))
    print(f"{count:,} images in {took:.1f} s: {shares}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[])
    options, rng = parser.parse_args(), np.random.default_rng(0)
    photos = [load_image(file, Reading()) for file in images_under(options.images)]
    race(len(photos), photos.__getitem__, rng)
    tiles = [np.asarray(photo.convert("L").resize((96, 96))) for photo in photos]
    for size in options.sizes:
        picks = rng.integers(len(tiles), size=(size, 2, 2))

        def mosaic(at, picks=picks):
            return Image.fromarray(np.block([[tiles[tile] for tile in row] for row in picks[at]]))

        race(size, mosaic, rng)
