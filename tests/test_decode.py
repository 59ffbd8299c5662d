"""Every form of an image gives the pixels of its clean twin."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageFilter

from patchpool.datasets.decode import decode, digest
from patchpool.datasets.sources import load_image
from patchpool.errors import PatchpoolError


@pytest.fixture
def clean(pictures):
    return pictures[0].image.crop((0, 0, 96, 64))


def saved(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def gap(content, twin, max_side=640):
    """The mean difference in grey levels."""
    found = decode(content, max_side).image
    assert (found.size, found.mode in ("L", "RGB")) == (twin.size, True)
    return np.abs(np.asarray(found.convert("RGB"), int) - twin.convert("RGB")).mean()


@pytest.mark.parametrize(
    ("kind", "options"), [("PNG", {}), ("TIFF", {}), ("BMP", {}), ("WEBP", {"lossless": True})]
)
def test_lossless_formats_have_one_digest(clean, kind, options):
    assert digest(decode(saved(clean, kind, **options), 640).image) == digest(clean)


@pytest.mark.parametrize(("kind", "mode"), [("HEIF", "RGB"), ("WEBP", "RGB"), ("JPEG", "CMYK")])
def test_lossy_formats(clean, kind, mode):
    assert gap(saved(clean.convert(mode), kind, quality=98), clean) < 4


@pytest.mark.parametrize("mode", ["L", "P", "1", "RGBA", "LA", "CMYK"])
def test_modes(clean, mode):
    twin = clean.convert(mode).convert("RGB")
    assert digest(decode(saved(clean.convert(mode), "TIFF"), 640).image) == digest(twin)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize(
    ("orientation", "turn"), [(6, "ROTATE_90"), (3, "ROTATE_180"), (5, "TRANSPOSE")]
)
def test_exif_rotation(clean, kind, orientation, turn):
    (exif := Image.Exif())[0x0112] = orientation
    options = {} if kind == "TIFF" else {"quality": 98}
    content = saved(clean.transpose(Image.Transpose[turn]), kind, exif=exif.tobytes(), **options)
    assert gap(content, clean) < 4
    assert not decode(content, 640).is_plain


def test_what_is_transparent_is_white_whatever_lies_under_it(clean):
    twin, holed = clean.copy(), clean.convert("RGBA")
    twin.paste("white", (0, 0, 20, 20))
    holed.paste((9, 200, 9, 0), (0, 0, 20, 20))
    assert gap(saved(holed), twin) == 0
    assert gap(saved(Image.new("P", (4, 4), 0), transparency=0), Image.new("L", (4, 4), 255)) == 0


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.tiff_encode])
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("factor", [257, 256, 256.5, 4095 / 255, 16, 1])
def test_sixteen_bit_files_at_any_depth(clean, encode, mode, factor):
    values = np.rint(np.asarray(clean.convert(mode), float) * factor).astype(np.uint16)
    assert gap(bytes(encode(values)), clean.convert(mode)) <= 1


def test_deep_colour_with_alpha_or_in_planes(clean):
    values = np.asarray(clean, np.uint16) * 16
    opaque = np.dstack([values, np.full(values.shape[:2], 65_535, np.uint16)])
    assert gap(bytes(imagecodecs.png_encode(opaque)), clean) <= 1
    planes = np.ascontiguousarray(values.transpose(2, 0, 1))
    assert gap(bytes(imagecodecs.tiff_encode(planes, photometric=2, planarconfig=2)), clean) <= 1


def test_a_dark_sixteen_bit_image_stays_dark(clean):
    dark = np.asarray(clean) // 20
    assert (
        gap(bytes(imagecodecs.png_encode(dark.astype(np.uint16) * 257)), Image.fromarray(dark)) == 0
    )


def test_a_large_photo_is_scaled_down(clean):
    photo = clean.filter(ImageFilter.GaussianBlur(1)).resize((6000, 4000))
    assert gap(saved(photo, "JPEG"), photo.resize((600, 400)), max_side=600) < 2
    assert decode(saved(Image.new("L", (5000, 1))), 600).image.size == (600, 1)


def test_a_jpeg_that_decodes_to_exactly_the_limit_is_not_taken_for_plain(clean):
    assert not decode(saved(clean.resize((1280, 640)), "JPEG"), 640).is_plain
    assert decode(saved(clean, "JPEG"), 640).is_plain


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_an_image_past_the_limit_is_refused_from_its_header(side):
    content = bytearray(saved(Image.new("L", (1, 1))))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(PatchpoolError, match="more than 150,000,000 pixels"):
        decode(bytes(content), 640)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_truncated_file_is_refused(clean, kind):
    content = saved(clean, kind)
    with pytest.raises(PatchpoolError, match=r"damaged|no image"):
        decode(content[: len(content) // 2], 640)


def test_paths_images_and_arrays_are_alike(clean, tmp_path):
    clean.save(file := tmp_path / "really a png.JPG", "PNG")
    sources = file, str(file), Image.open(file), np.asarray(clean), np.asarray(clean) / 255
    assert {digest(load_image(source, 640)) for source in sources} == {digest(clean)}
