"""Every form of an image gives the pixels of its clean twin."""

import io
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageFilter, ImageOps

from patchpool.datasets import decode as decoding
from patchpool.datasets.decode import Reading, digest
from patchpool.datasets.sources import load_image, measured
from patchpool.errors import PatchpoolError
from support.projects import run


@pytest.fixture
def clean(pictures):
    return pictures[0].image.crop((0, 0, 96, 64))


def saved(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def decode(content, max_side=640, **how):
    return decoding.decode(content, Reading(max_side, **how))


def tiff(values, **how):
    how.setdefault("photometric", "rgb" if values.ndim == 3 else "minisblack")
    tifffile.imwrite(buffer := io.BytesIO(), values, **how)
    return buffer.getvalue()


def gap(content, twin, max_side=640, **how):
    """The mean difference in grey levels."""
    found = decode(content, max_side, **how).image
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


def test_a_git_lfs_pointer_is_named():
    with pytest.raises(PatchpoolError, match="git lfs pull"):
        decode(b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n")


def test_odd_exif_data_is_passed_over_in_silence(clean, tmp_path):
    entry = struct.pack("<HHIHH", 0x0112, 3, 2, 1, 1)  # The orientation, given twice.
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 1) + entry + bytes(4)
    (tmp_path / "odd.jpg").write_bytes(saved(clean, "JPEG", exif=exif))
    look = "from PIL import Image; Image.open('odd.jpg').getexif()[0x0112]"
    assert "Warning" in run(tmp_path, sys.executable, "-c", look)
    read = "from patchpool.datasets.sources import *; load_image('odd.jpg', Reading())"
    assert not run(tmp_path, sys.executable, "-c", read)


def test_what_is_transparent_is_white_whatever_lies_under_it(clean):
    twin, holed = clean.copy(), clean.convert("RGBA")
    twin.paste("white", (0, 0, 20, 20))
    holed.paste((9, 200, 9, 0), (0, 0, 20, 20))
    assert gap(saved(holed), twin) == 0
    assert gap(saved(Image.new("P", (4, 4), 0), transparency=0), Image.new("L", (4, 4), 255)) == 0


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, tiff])
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("factor", [257, 256, 256.5, 16383 / 255, 4095 / 255, 16, 1023 / 255, 1])
def test_sixteen_bit_files_at_any_depth(clean, encode, mode, factor):
    values = np.rint(np.asarray(clean.convert(mode), float) * factor).astype(np.uint16)
    assert gap(bytes(encode(values)), clean.convert(mode)) <= 1


def test_deep_colour_with_alpha_or_in_planes(clean):
    values = np.asarray(clean, np.uint16) * 16
    opaque = np.dstack([values, np.full(values.shape[:2], 65_535, np.uint16)])
    assert gap(bytes(imagecodecs.png_encode(opaque)), clean) <= 1
    planes = np.ascontiguousarray(values.transpose(2, 0, 1))
    assert gap(tiff(planes, photometric=2, planarconfig=2), clean) <= 1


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
    assert {digest(load_image(source, Reading())) for source in sources} == {digest(clean)}


@pytest.fixture
def grey(clean):
    """From 0 to 1."""
    return np.asarray(ImageOps.autocontrast(clean.convert("L"))) / 255


def picture(shares):
    return Image.fromarray(np.rint(shares * 255).astype(np.uint8))


@pytest.mark.parametrize("spot", [np.s_[0, 0], np.s_[::9, ::31], np.s_[:, 7]], ids=str)
@pytest.mark.parametrize(
    ("kind", "white", "odd"),
    [
        (np.float32, 1, 1.02),
        (np.float32, 1, 40),
        (np.float32, 1, -9999),
        (np.float32, 1, np.nan),
        (np.float32, 255, -3.4e38),
        (np.float64, 4095, np.inf),
        (np.uint16, 4095, 65_535),
        (np.uint16, 4095, 5000),
        (np.int16, 4095, -32_768),
    ],
)
def test_odd_pixels_do_not_decide_the_scale(grey, spot, kind, white, odd):
    values = (grey * white).astype(kind)
    values[spot] = odd
    assert gap(tiff(values), picture(grey)) < 2


@pytest.mark.parametrize(("marker", "tag"), [(-9999, None), (65_535, None), (7, "7")])
def test_a_region_without_data_does_not_decide_the_scale(grey, marker, tag):
    values = grey.astype(np.float32)
    values[:20] = marker
    found = decode(tiff(values, extratags=[(42113, "s", 0, tag)] * bool(tag))).image
    np.testing.assert_allclose(np.asarray(found)[20:], 255 * grey[20:], atol=1)


def ppm(values, white):
    head = f"P{3 + values.ndim} # Made by a test.\n{values.shape[1]} {len(values)}\n{white}\n"
    return head.encode() + values.astype(">u2").tobytes()


DEEP = {
    "float": lambda shares: tiff(shares.astype(np.float32)),
    "half": lambda shares: tiff(shares.astype(np.float16)),
    "signed": lambda shares: tiff(2 * shares - 1),
    "big-endian": lambda shares: tiff((shares * 4095).astype(">u2"), byteorder=">"),
    "ppm of 12 bits": lambda shares: ppm(shares * 4095, 4095),
    "12 bits in a ppm of 16": lambda shares: ppm(shares * 4095, 65_535),
    "jp2 of 12 bits": lambda shares: imagecodecs.jpeg2k_encode(
        (shares * 4095).astype(np.uint16), bitspersample=12
    ),
    "12 bits in a j2k of 16": lambda shares: imagecodecs.jpeg2k_encode(
        (shares * 4095).astype(np.uint16), codecformat="j2k"
    ),
}


@pytest.mark.parametrize("kind", DEEP)
@pytest.mark.parametrize("is_colour", [False, True])
def test_deep_formats(grey, kind, is_colour):
    shares = np.dstack([grey, grey[::-1], 1 - grey]) if is_colour else grey
    assert gap(bytes(DEEP[kind](shares)), picture(shares)) < 1


@pytest.mark.parametrize("kind", ["ppm of 12 bits", "jp2 of 12 bits"])
def test_a_depth_that_the_file_states_holds_for_a_dark_image(grey, kind):
    assert gap(bytes(DEEP[kind](grey / 20)), picture(grey / 20)) < 1


@pytest.mark.parametrize(("kind", "white"), [("u1", 255), ("u2", 65_535), ("u2", 4095), ("f4", 1)])
def test_white_may_be_zero(grey, kind, white):
    content = tiff(((1 - grey) * white).astype(kind), photometric="miniswhite")
    assert gap(content, picture(grey)) < 1


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
@pytest.mark.parametrize("count", [4, 7])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_further_bands_are_no_alpha_and_can_be_chosen(grey, kind, count, planes):
    shares = np.dstack([np.roll(grey, 9 * band, axis=1) for band in range(count)])
    values = np.moveaxis(shares * np.iinfo(kind).max, 2, 2 if planes == "contig" else 0)
    extras = ["unspecified"] * (count - 3)
    content = tiff(values.astype(kind), photometric="rgb", planarconfig=planes, extrasamples=extras)
    assert gap(content, picture(shares[..., :3])) < 1
    assert gap(content, picture(shares[..., [3, 0, 1]]), bands=[4, 1, 2]) < 1
    assert gap(content, picture(shares[..., -1]), bands=[count]) < 1
    with pytest.raises(PatchpoolError, match="no band 8"):
        decode(content, bands=[8])


@pytest.mark.parametrize("meaning", ["unassalpha", "assocalpha"])
def test_a_band_marked_as_alpha_is_alpha(grey, meaning):
    colour = np.dstack([grey] * 3) / (2 if meaning == "assocalpha" else 1)
    values = (np.dstack([colour, np.full_like(grey, 0.5)]) * 65_535).astype(np.uint16)
    content = tiff(values, photometric="rgb", extrasamples=[meaning])
    assert gap(content, picture(grey / 2 + 0.5)) < 1.5


def test_the_frames_of_a_set_share_one_scale(grey):
    shares = [grey, grey / 5, grey / 20, 0 * grey]
    frames = [tiff((frame * 4095).astype(np.uint16)) for frame in shares]
    for reading in (measured(Reading(), frames), Reading(levels=(0, 4095))):
        for frame, expected in zip(frames, shares, strict=True):
            np.testing.assert_allclose(load_image(frame, reading), 255 * expected, atol=1)


def profile(red, green, blue, gamma):
    """An ICC profile, from the chromaticities of its primaries."""
    primaries = [value for x, y in (red, green, blue) for value in (x, y, 1)]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=gamma
    )


P3 = profile((0.68, 0.32), (0.265, 0.69), (0.15, 0.06), 2.2)
ADOBE = profile((0.64, 0.33), (0.21, 0.71), (0.15, 0.06), 563 / 256)


@pytest.mark.parametrize(
    ("space", "kind", "mark"),
    [(P3, "JPEG", "icc"), (P3, "HEIF", "nclx"), (ADOBE, "TIFF", "icc"), (ADOBE, "JPEG", "exif")],
    ids=["p3", "p3 by name", "adobe", "adobe by name"],
)
def test_wide_colour_spaces_become_srgb(rng, space, kind, mark):
    vivid = Image.fromarray(rng.choice([50, 230], (3, 3, 3)).astype(np.uint8)).resize((192, 192))
    wide = ImageCms.profileToProfile(vivid, ImageCms.createProfile("sRGB"), io.BytesIO(space))
    wide.info.clear()
    (exif := Image.Exif())[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    marks = {"icc": {"icc_profile": space}, "nclx": {"color_primaries": 12}, "exif": {"exif": exif}}
    content = saved(wide, kind, **marks[mark], **({} if kind == "TIFF" else {"quality": 98}))
    assert gap(content, vivid) < 2.5 < gap(saved(wide), vivid) / 2
    assert not decode(content).is_plain
    as_it_was = decoding.decode(content, Reading.stored({"max_side": 640})).image  # For old models.
    assert gap(saved(wide), as_it_was) < 2.5


@pytest.mark.parametrize(
    "icc", [imagecodecs.cms_profile("srgb"), b"broken"], ids=["srgb", "broken"]
)
def test_other_profiles_change_nothing(clean, icc):
    assert decode(saved(clean, icc_profile=icc)).is_plain


PEAK = """
import re, sys
from patchpool.runtime import parallel
from patchpool.datasets.decode import Reading
from patchpool.datasets.sources import load_image

for image in parallel.imap(lambda file: load_image(file, Reading()), sys.argv[1:]):
    assert image.size == (640, 640) and image.getpixel((9, 9)) == (128, 128, 128)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_huge_deep_images_take_under_two_gigabytes(tmp_path):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    packer, row = zlib.compressobj(1), b"\0" + struct.pack(">4H", *[32_900] * 3, 65_535) * 12_000
    rows = b"".join(packer.compress(row) for _ in range(12_000)) + packer.flush()
    head = b"IHDR" + struct.pack(">II5B", 12_000, 12_000, 16, 6, 0, 0, 0)
    content = b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [head, b"IDAT" + rows, b"IEND"]))
    (tmp_path / "huge.png").write_bytes(content)
    assert int(run(tmp_path, sys.executable, "-c", PEAK, "huge.png", "huge.png")) < 1.9e6
