"""A map of values drawn over a photo."""

import numpy as np
from PIL import Image

_LEVELS = (0, 0.35, 0.7, 1)
_COLOURS = ((20, 10, 60), (150, 30, 110), (245, 110, 30), (255, 245, 130))


def overlay(photo: Image.Image, values: np.ndarray) -> Image.Image:
    """The photo in grey, glowing where `values` (rows, columns) is high. Below 0 counts as 0."""
    shares = (values.clip(min=0) / max(values.max(), 1e-12)).astype(np.float32)
    heat = np.asarray(Image.fromarray(shares).resize(photo.size, Image.Resampling.BICUBIC))
    glow = np.dstack([np.interp(heat, _LEVELS, channel) for channel in zip(*_COLOURS, strict=True)])
    return Image.blend(
        photo.convert("L").convert("RGB"), Image.fromarray(glow.astype(np.uint8)), 0.6
    )
