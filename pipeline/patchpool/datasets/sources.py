"""Images as callers hand them over: paths, bytes, open files, Pillow images or arrays."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from patchpool.datasets import rasters
from patchpool.datasets.decode import Decoded, Reading, decode, from_image, from_raster
from patchpool.datasets.levels import Extent, shared_scales
from patchpool.errors import PatchpoolError
from patchpool.runtime import parallel

Source = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | np.ndarray
_BYTES = bytes | bytearray | memoryview


def load_image(source: Source, reading: Reading) -> Image.Image:
    """The pixels that the pipeline would see."""
    return _load(_settled(source), reading).image


def measured(reading: Reading, sources: Sequence[Source]) -> Reading:
    """`reading` with the scales that the deep images among `sources` share, unless it has some."""

    def extent(source: Source) -> Extent | None:
        with suppress(OSError, PatchpoolError):  # Whoever loads the image will say so.
            return _load(source, reading).extent
        return None

    if reading.levels or reading.scales or not (deep := list(filter(_may_be_deep, sources))):
        return reading
    return replace(reading, scales=shared_scales(filter(None, parallel.imap(extent, deep))))


def as_list(sources: Any) -> list[Source]:
    """Any collection of images as a list. One image alone is refused, not taken apart."""
    shape = tuple(getattr(sources, "shape", ()))
    is_picture = len(shape) == 2 or (len(shape) == 3 and (shape[2] < 16 or shape[0] == 3))
    if is_picture:
        raise PatchpoolError(
            f"An array of shape {shape} may be a single image. Pass a list of images, even for "
            "one: [image]. For a stack of grey images, pass list(stack)."
        )
    if isinstance(sources, str | os.PathLike | _BYTES | Image.Image) or hasattr(sources, "read"):
        raise PatchpoolError("Pass a list of images, even for one: [image].")
    return list(map(_settled, sources))


def _settled(source: Any) -> Source:
    """A source that can be read again, and from any thread."""
    if isinstance(source, Image.Image):
        source.load()
    elif hasattr(source, "read"):
        with suppress(AttributeError, OSError):  # A stream from the network cannot go back.
            source.seek(0)
        source = source.read()
        if not isinstance(source, _BYTES):
            raise PatchpoolError("An open file must give bytes: open it with the mode 'rb'.")
    if isinstance(source, _BYTES):
        return bytes(source)
    return source if isinstance(source, str | os.PathLike | Image.Image) else np.asarray(source)


def _load(source: Any, reading: Reading) -> Decoded:
    name = source if isinstance(source, str | os.PathLike) else "This image cannot be used"
    try:
        if isinstance(source, np.ndarray):
            return from_raster(_raster(source, reading), reading)
        if isinstance(source, Image.Image):
            return from_image(source, reading)
        return decode(source if isinstance(source, bytes) else Path(source).read_bytes(), reading)
    except OSError as error:
        raise PatchpoolError(f"{name}: it cannot be read ({error.strerror})") from None
    except PatchpoolError as error:
        raise PatchpoolError(f"{name}: {error}") from None


def _raster(values: np.ndarray, reading: Reading) -> rasters.Raster:
    if values.ndim == 3 and values.shape[2] > 4 and not reading.bands:
        raise PatchpoolError(
            f"an array of shape {values.shape} is not (height, width, up to 4 bands). Put the "
            "bands last, or choose among them with `bands`"
        )
    return rasters.from_array(values, has_alpha=not reading.bands)


def _may_be_deep(source: Any) -> bool:
    if isinstance(source, np.ndarray):
        return source.dtype != np.uint8
    if isinstance(source, Image.Image):
        return source.mode[0] in "IF"
    if isinstance(source, bytes):
        return rasters.may_be_deep(source)
    with suppress(OSError), Path(source).open("rb", buffering=0) as file:
        return rasters.may_be_deep(file.read(32))
    return False
