"""From the colour spaces that phones, cameras and printers use to sRGB."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import ExifTags, Image

_FROM_P3 = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
_FROM_ADOBE = np.array([[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]])
"""Linear sRGB from linear Display P3 and Adobe RGB. All three have the same white."""

_LEVELS = np.arange(256) / 255
_SRGB_LIGHT = np.where(_LEVELS < 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_SPACES = {"p3": (_SRGB_LIGHT, _FROM_P3), "adobe": (_LEVELS ** (563 / 256), _FROM_ADOBE)}

Space = bytes | str | None
"""An ICC profile, the name of a space that a file gives without one, or None for sRGB."""


def colour_space(image: Image.Image) -> Space:
    if profile := image.info.get("icc_profile"):
        return profile
    if image.info.get("nclx_profile", {}).get("color_primaries") == 12:  # As HEIF may name it.
        return "p3"
    exif = image.getexif()  # Cameras embed no profile: they mark Adobe RGB as the option "R03".
    with suppress(Exception):  # Many editors leave broken EXIF data beside good pixels.
        return "adobe" if exif.get_ifd(ExifTags.IFD.Interop)[1] == "R03" else None
    return None


def to_srgb(image: Image.Image, space: Space) -> Image.Image:
    """`image` itself if it needs no change, or if its profile is of no use."""
    if isinstance(space, bytes):
        transform = _transform(space, image.mode)
        return transform.apply(image) if transform else image
    if space is None or image.mode != "RGB":
        return image
    light, matrix = _SPACES[space]
    mixed = light[np.asarray(image)] @ matrix.T
    return Image.fromarray(np.rint(255 * np.interp(mixed, _SRGB_LIGHT, _LEVELS)).astype(np.uint8))


@lru_cache(32)
def _transform(profile: bytes, mode: str) -> Any:
    from PIL import ImageCms

    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if mode == "L" or "srgb" in (source.profile.profile_description or "").lower():
            return None
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except ImageCms.PyCMSError:
        return None
