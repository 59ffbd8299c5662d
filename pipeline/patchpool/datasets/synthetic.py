"""A synthetic sample: classes that differ only in a small mark on a cluttered background.

Each class has a shape and an area where it tends to lie. Classes share shapes in pairs, so what a
mark is and where it is both matter.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

_SHAPES = ("rings", "grid", "star", "stripes")
_AREAS = {"high": (0.15, 0.45), "low": (0.55, 0.85)}
_DETAIL = 3  # Drawn this much larger, then shrunk, for smooth edges.


class Picture(NamedTuple):
    name: str
    label: str
    image: Image.Image
    mark: tuple[float, float, float]
    """The mark's centre and radius, as shares of the side."""


def generate(
    classes: int = 6, per_class: int = 60, size: int = 128, seed: int = 0
) -> Iterator[Picture]:
    for index in range(classes):
        shape, area = _SHAPES[index // 2], list(_AREAS)[index % 2]
        for number in range(per_class):
            rng = np.random.default_rng([seed, index, number])
            mark = rng.uniform(0.15, 0.85), rng.uniform(*_AREAS[area]), rng.uniform(0.08, 0.11)
            image = _paint(shape, mark, size, rng)
            yield Picture(f"synthetic_{number:03}.png", f"{shape}_{area}", image, mark)


def _paint(
    shape: str, mark: tuple[float, float, float], size: int, rng: np.random.Generator
) -> Image.Image:
    side = _DETAIL * size

    def colour(low: int, high: int) -> tuple[int, ...]:
        return tuple(rng.integers(low, high, 3).tolist())

    wash = Image.fromarray(rng.integers(130, 230, (4, 4, 3), np.uint8))
    canvas = wash.resize((side, side), Image.Resampling.BICUBIC)
    pen, width = ImageDraw.Draw(canvas), round(side / 85)
    for _ in range(26):
        centre, reach = rng.uniform(0, side, 2), rng.uniform(0.03, 0.13, 2) * side
        box, kind = [*(centre - reach), *(centre + reach)], rng.integers(4)
        if kind == 0:
            pen.ellipse(box, fill=colour(110, 255))
        elif kind == 1:
            pen.rectangle(box, outline=colour(40, 170), width=width)
        elif kind == 2:
            pen.arc(
                box, rng.uniform(0, 360), rng.uniform(0, 360), fill=colour(40, 170), width=width
            )
        else:
            pen.line([*centre, *(centre + rng.normal(0, side / 6, 2))], colour(40, 170), width)

    x, y, radius = np.multiply(mark, side)
    ink, turn = colour(20, 120), np.exp(1j * rng.uniform(-0.3, 0.3))
    if shape == "rings":
        for share in (1, 0.66, 0.33):
            pen.circle((x, y), radius * share, outline=ink, width=width)
    bars = [(-0.8 + offset * 1j, 0.8 + offset * 1j) for offset in (-0.6, -0.2, 0.2, 0.6)]
    strokes = {
        "grid": bars + [(a * 1j, b * 1j) for a, b in bars],
        "star": [(-tip, tip) for tip in np.exp(1j * np.pi * np.arange(5) / 5)],
        "stripes": [(a * 1j**0.5, b * 1j**0.5) for a, b in bars],
    }
    for stroke in strokes.get(shape, []):
        ends = [complex(x, y) + radius * turn * end for end in stroke]
        pen.line([(end.real, end.imag) for end in ends], ink, width)

    pixels = np.asarray(canvas.filter(ImageFilter.GaussianBlur(1)).reduce(_DETAIL))
    return Image.fromarray((pixels + rng.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8))
