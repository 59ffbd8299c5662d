"""Images as Python callers hand them over: paths, Pillow images or arrays."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from patchpool.datasets.decode import decode, from_array, standardise
from patchpool.errors import PatchpoolError

Source = str | os.PathLike[str] | Image.Image | np.ndarray


def load_image(source: Source, max_side: int) -> Image.Image:
    """The pixels that the pipeline would see."""
    if isinstance(source, np.ndarray):
        return standardise(from_array(source), max_side)
    if isinstance(source, Image.Image):
        source.load()
        return standardise(source, max_side)
    try:
        return decode(Path(source).read_bytes(), max_side).image
    except OSError as error:
        raise PatchpoolError(f"{source}: it cannot be read ({error.strerror})") from None
    except PatchpoolError as error:
        raise PatchpoolError(f"{source}: {error}") from None


def as_list(sources: object) -> list[Source]:
    """Any collection of images as a list. One image alone is refused, not taken apart."""
    if isinstance(sources, str | os.PathLike | Image.Image):
        raise PatchpoolError("Pass a list of images, even for one: [image].")
    return list(sources)  # type: ignore[call-overload]
