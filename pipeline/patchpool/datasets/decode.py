"""From an image file as people have it to upright 8-bit pixels of a workable size."""

import io
import warnings
from typing import NamedTuple

import numpy as np
import pillow_heif
import xxhash
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from patchpool.errors import PatchpoolError

MAX_PIXELS = 150_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF", "BMP", "GIF", "PPM", "JPEG2000")

pillow_heif.register_heif_opener()
Image.init()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We set our own limit.


class Decoded(NamedTuple):
    image: Image.Image
    """In mode L or RGB."""
    is_plain: bool
    """Whether simply opening the file gives the same pixels."""


def decode(content: bytes, max_side: int, banner: int = 0) -> Decoded:
    """Decode a file, cut `banner` rows off its bottom, and shrink it to `max_side` if larger."""
    too_large = PatchpoolError(f"it has more than {MAX_PIXELS:,} pixels")
    try:
        opened = Image.open(io.BytesIO(content), formats=FORMATS)
        if opened.width * opened.height > MAX_PIXELS:
            raise too_large
        size = opened.size
        if not banner and (ratio := max_side / max(size)) < 1:
            opened.draft(None, (max(1, int(size[0] * ratio)), max(1, int(size[1] * ratio))))
        source = _read_deep(opened, content) if _is_deep_colour(opened) else opened
        source.load()
        image = standardise(source, max_side, banner)
    except PatchpoolError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise PatchpoolError("it is no image of a known format") from None
    except Exception as error:  # Decoders report damage in many ways.
        raise PatchpoolError(f"it is damaged ({error})") from None
    return Decoded(
        image, image is opened and image.size == size and image.format in ("JPEG", "PNG")
    )


def standardise(image: Image.Image, max_side: int, banner: int = 0) -> Image.Image:
    """Upright, opaque, 8-bit L or RGB, and no larger than `max_side`. `image` is left as it is."""
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        image = from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode in ("CMYK", "LAB") and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        srgb = ImageCms.createProfile("sRGB")
        image = (
            ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        )
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if banner:
        image = image.crop((0, 0, image.width, max(1, image.height - banner)))
    if (ratio := max_side / max(image.size)) < 1:
        size = max(1, round(image.width * ratio)), max(1, round(image.height * ratio))
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    return image


def from_array(values: np.ndarray) -> Image.Image:
    """An image from (height, width) or (height, width, channels) values of any number type."""
    if values.ndim == 2:
        return Image.fromarray(_to_eight_bits(values))
    if values.ndim != 3 or values.shape[2] > 4:
        raise PatchpoolError(f"an image is (height, width[, channels]), not {values.shape}")
    colours = 1 if values.shape[2] < 3 else 3
    parts = [part for part in np.split(values, [colours], axis=2) if part.size]  # Alpha apart.
    pixels = np.concatenate([_to_eight_bits(part) for part in parts], axis=2)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def digest(image: Image.Image) -> bytes:
    """16 bytes that identify the pixels, whatever file they came from."""
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return xxhash.xxh3_128_digest(rgb.tobytes(), seed=image.width)


def _is_deep_colour(image: Image.Image) -> bool:
    """Whether the file has 16-bit colour, of which Pillow would keep only the upper byte."""
    if image.format == "TIFF" and image.mode in ("RGB", "RGBA"):
        return 16 in np.atleast_1d(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    return image.format == "PNG" and image.mode[0] != "I" and ";16" in str(image.tile[0].args)  # type: ignore[attr-defined]


def _read_deep(opened: Image.Image, content: bytes) -> Image.Image:
    import imagecodecs

    exif = opened.getexif()
    read = imagecodecs.png_decode if opened.format == "PNG" else imagecodecs.tiff_decode
    values = read(content)
    is_planar = opened.format == "TIFF" and exif.get(ExifTags.Base.PlanarConfiguration) == 2
    image = from_array(np.moveaxis(values, 0, 2) if is_planar else values)
    image.getexif()[ExifTags.Base.Orientation] = exif.get(ExifTags.Base.Orientation, 1)
    return image


def _to_eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale by the depth that the data has, which files of 16 bits rarely declare."""
    if values.dtype == np.uint8:
        return values
    is_float = values.dtype.kind in "fb"
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), float(values.max())
    if low < 0 or high > 65_535:
        white = high
    elif is_float and high <= 1:
        white = 1
    elif not (values % 256).any():  # Bytes, shifted up.
        white = 255 * 256
    elif not (values % 257).any():  # Bytes, repeated.
        white = 65_535
    else:
        white = next(white for white in (255, 4095, 65_535) if high <= white)
    return np.rint((values - low) * (255 / (white - low or 1))).astype(np.uint8)
