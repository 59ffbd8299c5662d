"""Where a photo's evidence for its predicted class lies.

Overlapping windows are blurred one at a time, and the model is asked again. A pixel's evidence is
how much the class's lead falls, on average, when it is hidden. That holds for any model, since it
asks only for scores.
"""

from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from PIL.PngImagePlugin import PngInfo

from patchpool.datasets.sources import Source, load_image
from patchpool.engine.data import Data
from patchpool.kernels.validation import softmax
from patchpool.model import Model
from patchpool.report.heat import overlay

_SIGNATURE = "patchpool explain"


class Explanation(NamedTuple):
    image: Image.Image
    label: str
    probability: float
    evidence: np.ndarray
    """(cells, cells) over the image. Negative where a cell speaks against the class."""

    def picture(self) -> Image.Image:
        """The photo beside its evidence, under the prediction."""
        scale = max(1, 384 / max(self.image.size))
        photo = self.image.convert("RGB").resize([round(side * scale) for side in self.image.size])
        picture = Image.new("RGB", (max(2 * photo.width + 8, 320), photo.height + 32), "white")
        picture.paste(photo, (0, 32))
        picture.paste(overlay(photo, self.evidence), (photo.width + 8, 32))
        caption, font = f"{self.label}: {self.probability:.0%}", ImageFont.load_default(18)
        ImageDraw.Draw(picture).text((6, 6), caption, "black", font)
        return picture

    def save(self, path: Path) -> None:
        """Write `picture` as a PNG file that `is_explanation` knows."""
        (notes := PngInfo()).add_text("Software", _SIGNATURE)
        self.picture().save(path, "PNG", pnginfo=notes)


def is_explanation(path: Path) -> bool:
    with suppress(OSError), Image.open(path, formats=["PNG"]) as picture:
        return picture.info.get("Software") == _SIGNATURE
    return False


def explain(model: Model, source: Source, cells: int | None = None) -> Explanation:
    """Explain one image on a grid of `cells` by `cells`: by default 16, or 8 with a backbone."""
    cells = cells or (8 if model.has_backbone else 16)
    image = load_image(source, model.reading)
    blurred = image.filter(ImageFilter.GaussianBlur(max(image.size) / 12))
    span = max(2, cells // 4)
    outside = cells, cells  # A window there hides nothing.
    corners = [outside, *product(range(1 - span, cells), repeat=2)]

    def hide(row: int, column: int) -> Image.Image:
        edges = np.clip([column, row, column + span, row + span], 0, cells) / cells
        left, top, right, bottom = np.rint(edges * (image.size * 2)).astype(int).tolist()
        hidden = image.copy()
        hidden.paste(blurred.crop((left, top, right, bottom)), (left, top))
        return hidden

    hidden = Data(lambda some: (hide(*corners[at]) for at in some), np.arange(len(corners)))
    scores = model.classifier.scores(model.encode(hidden))
    chances = softmax(model.classifier.sharpness * scores[0])
    best = int(chances.argmax())
    leads = scores[:, best] - scores.mean(axis=1)
    drops = (leads[0] - leads[1:]).reshape(cells + span - 1, -1)
    evidence = np.lib.stride_tricks.sliding_window_view(drops, (span, span)).mean(axis=(2, 3))
    return Explanation(image, model.classes[best], float(chances[best]), evidence)
