"""The raw numbers of files that Pillow would misread: deep ones, and those with further bands."""

import io
import math
import re
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from patchpool.errors import PatchpoolError

MAX_PIXELS = 150_000_000
MAX_BYTES = 1_200_000_000
TIFF_MARKS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"


class Raster(NamedTuple):
    values: np.ndarray
    """(height, width, bands)"""
    alpha: int | None = None
    """The band that the file marks as opacity."""
    white: int | None = None
    """The largest possible value, if the file states one other than its number type's."""
    no_data: float | None = None
    is_negative: bool = False
    is_premultiplied: bool = False
    orientation: int = 1
    profile: bytes | None = None


def check_size(width: int, height: int, bytes_per_pixel: int = 1) -> None:
    if width * height > MAX_PIXELS:
        raise PatchpoolError(f"it has more than {MAX_PIXELS:,} pixels")
    if width * height * bytes_per_pixel > MAX_BYTES:
        raise PatchpoolError(f"its values take more than {MAX_BYTES:,} bytes")


def from_array(values: np.ndarray, has_alpha: bool = True) -> Raster:
    """With `has_alpha`, the last of two or four bands is opacity, as it is for Pillow."""
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "buif":
        raise PatchpoolError(
            f"an image is an array of numbers (height, width[, bands]), and this one has the shape "
            f"{values.shape} and the type {values.dtype}"
        )
    values = np.atleast_3d(values * np.uint8(255) if values.dtype == bool else values)
    return Raster(values, values.shape[2] - 1 if has_alpha and values.shape[2] in (2, 4) else None)


def may_be_deep(start: bytes) -> bool:
    """Whether a file that starts with these 32 bytes may have more than 8 bits."""
    if start.startswith(b"\x89PNG"):
        return start[24:25] == b"\x10"
    return start.startswith((*TIFF_MARKS, b"P", b"\0\0\0\x0cjP", b"\xff\x4f"))


def tiff_bytes(content: bytes) -> int:
    """What a TIFF file's values take in memory, from its header."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        return file.pages[0].nbytes


def read_tiff(content: bytes) -> Raster | None:
    """None for the TIFF files that Pillow reads well."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page: Any = file.pages[0]
        colours = {0: 1, 1: 1, 2: 3}.get(page.photometric)  # White is zero, black is zero, RGB.
        if not colours or (page.bitspersample < 8 and page.samplesperpixel == 1):
            return None
        check_size(page.imagewidth, page.imagelength, page.samplesperpixel * page.dtype.itemsize)
        if max(np.add(page.dataoffsets, page.databytecounts)) > len(content):
            raise ValueError("the file is cut short")
        planes, _, height, width, interleaved = page.shaped
        values = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
        values = np.moveaxis(values, 0, 2).reshape(height, width, planes * interleaved)
        extras = dict(enumerate(page.extrasamples, values.shape[2] - len(page.extrasamples)))
        alpha = next((band for band, meaning in extras.items() if meaning in (1, 2)), None)
        bits, no_data = page.bitspersample, page.tags.valueof("GDAL_NODATA")
        return Raster(
            values,
            alpha,
            white=2**bits - 1 if values.dtype.kind == "u" and bits % 8 else None,
            no_data=float(no_data) if no_data else None,
            is_negative=page.photometric == 0,
            is_premultiplied=alpha is not None and extras[alpha] == 1,
            orientation=int(page.tags.valueof("Orientation", 1)),
            profile=page.tags.valueof("InterColorProfile"),
        )


def read_deep(opened: Image.Image, content: bytes) -> Raster | None:
    """A deep PNG, PPM or JPEG 2000 file, whose header is `opened`. None for any other file."""
    read = {"PNG": _png, "PPM": _ppm, "JPEG2000": _jpeg2000}.get(opened.format or "")
    if not (raster := read and read(opened, content)):
        return None
    exif = Image.Image.getexif(opened)  # PNG's own method would decode the image.
    orientation = exif.get(ExifTags.Base.Orientation, 1)
    return raster._replace(orientation=orientation, profile=opened.info.get("icc_profile"))


def _png(opened: Image.Image, content: bytes) -> Raster | None:
    if not may_be_deep(content):
        return None
    import imagecodecs

    return from_array(imagecodecs.png_decode(content))


def _ppm(opened: Any, content: bytes) -> Raster | None:
    if content[:2] not in (b"P2", b"P3", b"P5", b"P6"):
        return None
    start, shape = opened.tile[0].offset, (opened.height, opened.width, len(opened.getbands()))
    if (white := int(re.sub(rb"#.*", b"", content[:start]).split()[3])) < 256:
        return None
    if content[:2] in (b"P2", b"P3"):
        values = np.fromstring(content[start:], np.uint16, sep=" ")
    else:
        values = np.frombuffer(content, ">u2", math.prod(shape), start)
    return Raster(values.reshape(shape), white=white if white < 65_535 else None)


def _jpeg2000(opened: Image.Image, content: bytes) -> Raster | None:
    stream = content.index(b"\xff\x4f\xff\x51")
    is_signed, bits = divmod(content[stream + 42], 128)
    bits, bands = bits + 1, len(opened.getbands())
    has_alpha = b"cdef" in content[:stream]  # The box that says what each band means.
    if bits <= 8 and (bands in (1, 3) or has_alpha or opened.mode == "CMYK"):
        return None
    import imagecodecs

    check_size(*opened.size, 6 * bands)  # The decoder works in 32 bits, beside its result.
    raster = from_array(imagecodecs.jpeg2k_decode(content, planar=False), has_alpha)
    return raster._replace(white=2**bits - 1 if bits % 8 and not is_signed else None)
