"""From an image as people have it to upright 8-bit sRGB pixels of a workable size."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pillow_heif
import xxhash
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from patchpool.datasets import rasters
from patchpool.datasets.colours import colour_space, to_srgb
from patchpool.datasets.levels import Extent, Scale, kind_of, measure, scale_for, to_bytes
from patchpool.datasets.rasters import Raster
from patchpool.errors import PatchpoolError
from patchpool.runtime import parallel

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF", "BMP", "GIF", "PPM", "JPEG2000")
_HUGE = 64_000_000  # Larger images are decoded one at a time, and shrunk before anything else.
_STRIP = 1 << 21  # Pixels that are converted at once.

pillow_heif.register_heif_opener()
Image.init()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We set our own limit.
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # Its remarks on odd EXIF data.


@dataclass(frozen=True)
class Reading:
    """How a set's images become pixels. A model keeps this, to read new images the same way."""

    max_side: int = 640
    bands: Sequence[int] | None = None
    """The one or three bands to use, counted from 1."""
    levels: Sequence[float] | None = None
    """Black and white in deep images, if the user has set them."""
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Black and white for each kind of number, as measured on the set."""
    follows_profiles: bool = True

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """From a model or a store. Those of 0.2.0 learned from RGB values as the files had them."""
        known = {key.name: values[key.name] for key in fields(cls) if key.name in values}
        return cls(follows_profiles=known.pop("follows_profiles", False), **known)


class Decoded(NamedTuple):
    image: Image.Image
    """In mode L or RGB."""
    is_plain: bool = False
    """Whether simply opening the file gives the same pixels."""
    extent: Extent | None = None
    """Set if the image is deep, and so far has been scaled by its own values alone."""
    spare_bands: int = 0
    """How many bands went unused without anybody choosing."""


def decode(content: bytes, reading: Reading, banner: int = 0) -> Decoded:
    """Decode a file, cut `banner` rows off its bottom, and shrink it if it is too large."""
    if content.startswith(b"version https://git-lfs"):
        raise PatchpoolError("it only points to an image in Git LFS; `git lfs pull` fetches that")
    with _explained():
        if content.startswith(rasters.TIFF_MARKS):
            with _in_turn(rasters.tiff_bytes(content)):
                if raster := rasters.read_tiff(content):
                    return from_raster(raster, reading, banner)
        opened = Image.open(io.BytesIO(content), formats=FORMATS)
        rasters.check_size(*(size := opened.size))
        if not banner and (ratio := reading.max_side / max(size)) < 1:
            opened.draft(None, (max(1, int(size[0] * ratio)), max(1, int(size[1] * ratio))))
        with _in_turn(opened.width * opened.height):
            if raster := rasters.read_deep(opened, content):
                return from_raster(raster, reading, banner)
            decoded = from_image(opened, reading, banner)
        is_same = decoded.image is opened and opened.size == size
        return decoded._replace(is_plain=is_same and opened.format in ("JPEG", "PNG"))


def from_image(image: Image.Image, reading: Reading, banner: int = 0) -> Decoded:
    """`image` is left as it is."""
    image.load()
    if image.mode[0] in "IF" or reading.bands:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        bands = image if image.mode[0] in "IFL" else image.convert(_colour_mode(image))
        raster = rasters.from_array(np.asarray(bands))._replace(orientation=orientation)
        return from_raster(raster, reading, banner)
    return Decoded(_standardise(image, reading, banner))


def from_raster(raster: Raster, reading: Reading, banner: int = 0) -> Decoded:
    values, extent = raster.values, None
    colours = [band for band in range(values.shape[2]) if band != raster.alpha]
    chosen = [band - 1 for band in reading.bands or ()] or colours[: 1 if len(colours) < 3 else 3]
    if max(chosen) >= values.shape[2]:
        raise PatchpoolError(f"it has no band {max(chosen) + 1}, which `bands` asks for")
    stated = reading.levels or (raster.white and (0, raster.white))
    scale: Sequence[float] | None = stated or reading.scales.get(kind_of(values))
    if values.dtype == np.uint8:
        scale = 0, raster.white or 255
    elif not scale:
        scale = scale_for(extent := measure(values, chosen, raster.no_data))
    image = _paint(raster, chosen, (scale[0], scale[1]), reading.max_side)
    image.getexif()[ExifTags.Base.Orientation] = raster.orientation
    image.info["icc_profile"] = None if reading.bands else raster.profile
    spare = 0 if reading.bands else len(colours) - len(chosen)
    return Decoded(_standardise(image, reading, banner), False, extent, spare)


def opens(file: Path) -> bool:
    """Whether `file` starts as an image does."""
    try:
        Image.open(file, formats=FORMATS).close()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False
    return True


def digest(image: Image.Image) -> bytes:
    """16 bytes that identify the pixels, whatever file they came from."""
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return xxhash.xxh3_128_digest(rgb.tobytes(), seed=image.width)


def _paint(raster: Raster, bands: list[int], scale: Scale, max_side: int) -> Image.Image:
    """Some bands as an 8-bit image, with opacity if the file has any."""
    values, alpha = raster.values, None if raster.alpha in bands else raster.alpha
    if alpha is not None:
        opaque = scale_for(Extent(kind_of(values), 0, float(np.nanmax(values[..., alpha]))))

    def strip(top: int, bottom: int) -> Image.Image:
        pixels = values[top:bottom, :, bands]
        pixels = pixels if pixels.dtype == np.uint8 and scale[1] == 255 else to_bytes(pixels, scale)
        pixels = 255 - pixels if raster.is_negative else pixels
        planes = [Image.fromarray(plane) for plane in np.moveaxis(pixels, 2, 0)]
        mode = "RGB" if len(bands) == 3 else "L"
        if alpha is None:
            return Image.merge(mode, planes)
        planes.append(Image.fromarray(to_bytes(values[top:bottom, :, alpha], opaque)))
        merged = Image.merge(mode + ("a" if raster.is_premultiplied else "A"), planes)
        return merged.convert(f"{mode}A")

    return _in_strips(strip, (values.shape[1], values.shape[0]), max_side)


def _in_strips(
    strip: Callable[[int, int], Image.Image], size: tuple[int, int], max_side: int
) -> Image.Image:
    """An image from its rows. A huge one is shrunk as they come, and so is never held twice."""
    width, height = size
    factor = max(1, max(size) // (2 * max_side)) if width * height > _HUGE else 1
    rows = factor * max(1, _STRIP // (width * factor))
    whole = Image.new(strip(0, 1).mode, (-(-width // factor), -(-height // factor)))
    for piece in parallel.pieces(height, rows):
        whole.paste(strip(piece.start, piece.stop).reduce(factor), (0, piece.start // factor))
    return whole


def _standardise(image: Image.Image, reading: Reading, banner: int) -> Image.Image:
    """Upright, opaque, L or sRGB, and no larger than `max_side`."""
    space, orientation = colour_space(image), image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.width * image.height > _HUGE:
        image = _shrink_huge(image, reading.max_side)
        image.getexif()[ExifTags.Base.Orientation] = orientation
    if orientation != 1:
        image = ImageOps.exif_transpose(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode in ("CMYK", "LAB"):
        image, space = to_srgb(image, space), None
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if banner:
        image = image.crop((0, 0, image.width, max(1, image.height - banner)))
    if (ratio := reading.max_side / max(image.size)) < 1:
        size = max(1, round(image.width * ratio)), max(1, round(image.height * ratio))
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    return to_srgb(image, space) if reading.follows_profiles else image


def _shrink_huge(image: Image.Image, max_side: int) -> Image.Image:
    mode = image.mode if image.mode in ("L", "CMYK", "LAB") else _colour_mode(image)
    return _in_strips(
        lambda top, bottom: image.crop((0, top, image.width, bottom)).convert(mode),
        image.size,
        max_side,
    )


def _colour_mode(image: Image.Image) -> str:
    return "RGBA" if image.has_transparency_data else "RGB"


def _in_turn(size: int) -> AbstractContextManager[object]:
    return parallel.much_memory if size > _HUGE else nullcontext()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except PatchpoolError:
        raise
    except Image.DecompressionBombError:
        raise PatchpoolError(f"it has more than {rasters.MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise PatchpoolError("it is no image of a known format") from None
    except Exception as error:  # Decoders report damage in many ways.
        raise PatchpoolError(f"it is damaged ({error})") from None
