"""Opening any image as a viewer shows it."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from tests.tiny_encoders import for_images, noise, write_encoders
from tgg.core.base import limits
from tgg.core.base.errors import TggError
from tgg.encoders.encoders import Runtime, encode_images
from tgg.encoders.images import decode

GREYS = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.fixture(scope="module")
def encoding(tmp_path_factory):
    return for_images(write_encoders(tmp_path_factory.mktemp("encoders"))["fetch.image_encoder"])


def saved(image, kind, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(width, height, depth, rows, colours=2):
    """In colour. Pillow cannot write 16 bits of it, nor a header with no pixels."""
    header = struct.pack(">IIBBBBB", width, height, depth, colours, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def test_a_turned_photo_is_upright():
    [upright] = noise(1)
    exif = Image.Exif()
    exif[0x0112] = 6
    for kind in ("PNG", "TIFF"):
        turned = saved(upright.rotate(90, expand=True), kind, exif=exif)
        np.testing.assert_array_equal(decode(turned).image, upright)
        np.testing.assert_array_equal(decode(Image.open(io.BytesIO(turned))).image, upright)


@pytest.mark.parametrize("turn", range(1, 9))
def test_every_turn_is_undone_beside_an_oddly_typed_tag(turn):
    def with_tags(*tags):
        exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(tags) + bytes(4)
        return saved(noise(1)[0], "JPEG", exif=exif)

    orientation = struct.pack("<HHII", 274, 3, 1, turn)
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72")
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(with_tags(orientation))))
    found = decode(with_tags(orientation, resolution_as_text)).image
    np.testing.assert_array_equal(found, expected)


def test_without_its_extra_a_heic_photo_names_it(monkeypatch):
    monkeypatch.setattr("tgg.encoders.images._formats", lambda: ["JPEG"])
    with pytest.raises(TggError, match=r'pip install ".\[heic\]"'):
        decode(Path(__file__).parent / "stored" / "orange.heic")


@pytest.mark.parametrize(
    ("mode", "colour", "shown"),
    [
        ("1", 1, 255),
        ("L", 90, 90),
        ("LA", (9, 0), 255),
        ("RGBA", (9, 9, 9, 0), 255),
        ("CMYK", (0, 0, 0, 165), 90),
        ("YCbCr", (90, 128, 128), 90),
        ("LAB", (255, 128, 128), 255),
        ("I;16", 257 * 90, 90),
        ("I;16B", 257 * 90, 90),
        ("I", 257 * 90, 90),
        ("F", 90 / 255, 90),
    ],
)
def test_every_mode_is_shown(mode, colour, shown):
    image = Image.new(mode, (2, 2), colour)
    for source in (image, saved(image, "TIFF", compression="tiff_lzw")):
        decoded, note, _ = decode(source)
        np.testing.assert_allclose(decoded, np.full((2, 2, 3), shown), atol=1)
        assert not note


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_with_no_scale_a_frames_depth_is_found_whatever_pixels_are_faulty(bits, kind):
    frame = np.kron(GREYS.astype(np.uint16) << bits - 8, np.ones((16, 16), np.uint16))
    expected = frame >> bits - 8
    for faulty in ((slice(0), slice(0)), (9, 9), (slice(None), 40), (slice(60, 63), slice(60, 63))):
        frame[faulty], expected[faulty] = 65_535, 255
        np.testing.assert_array_equal(decode(saved(frame, kind)).image.convert("L"), expected)


@pytest.mark.parametrize(("colours", "channels"), [(2, 3), (4, 2), (6, 4)])
def test_sixteen_bits_of_colour_are_all_read(colours, channels):
    deep = np.dstack([GREYS.astype(int) * 4] * channels)
    if channels != 3:
        deep[..., -1] = 65_535
    content = png(16, 16, 16, b"".join(b"\0" + r.tobytes() for r in deep.astype(">u2")), colours)
    for source in (content, Image.open(io.BytesIO(content))):
        np.testing.assert_array_equal(decode(source).image.convert("L"), GREYS)
        dimmed = decode(source, (("integers", 0, 4096),)).image
        np.testing.assert_array_equal(dimmed.convert("L"), GREYS // 4)


@given(st.floats(-1e6, -1), st.floats(1, 1e4))
def test_measurements_in_any_units_are_neither_flat_nor_cut(offset, step):
    values = np.kron(GREYS * step + offset, np.ones((2, 2))).astype(np.float32)
    shown = np.asarray(decode(saved(values, "TIFF")).image.convert("L"), float)
    if values.min() < -values.max() / 4:
        assert np.ptp(shown) > 100
        assert np.corrcoef(shown.ravel(), values.ravel())[0, 1] > 0.999


def icon(shape, fill, outline=None):
    image = Image.new("RGBA", (48, 48))
    draw = ImageDraw.Draw(image)
    if shape == "triangle":
        draw.polygon([(24, 6), (6, 42), (42, 42)], fill, outline)
    else:
        getattr(draw, shape)((8, 8, 40, 40), fill, outline)
    return image


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("fill", ["white", "ivory", "#e8e8e8", "#e7e7e7", "gray", "red", "black"])
def test_a_shape_of_any_colour_stands_out_from_a_clear_ground(fill, mode):
    shapes = [icon(shape, fill).convert(mode) for shape in ("ellipse", "rectangle", "triangle")]
    decoded = [decode(saved(shape, "PNG")) for shape in shapes]
    assert len({digest for *_, digest in decoded}) == 3
    assert all(np.ptp(np.asarray(image)) >= 24 for image, *_ in decoded)


def test_a_white_shape_stands_out_when_it_is_faint_or_has_a_badge():
    badged = icon("ellipse", "white")
    badged.paste("red", (30, 4, 40, 14))
    for image in (badged, icon("ellipse", (255, 255, 255, 128))):
        shown = decode(image).image
        assert shown.getpixel((24, 24))[0] > shown.getpixel((0, 0))[0] + 50


def test_whatever_can_be_seen_on_white_stays_on_white():
    cut_out = noise(1)[0].resize((48, 48))
    cut_out.putalpha(icon("ellipse", "white").getchannel("A"))
    page = Image.new("RGBA", (48, 48), "white")
    page.paste("black", (8, 8, 40, 10))
    page.paste(0, (0, 0, 2, 2))
    outlined, clear = icon("ellipse", "white", "black"), Image.new("RGBA", (4, 4))
    for image in (cut_out, page, outlined, clear, icon("ellipse", "yellow")):
        np.testing.assert_array_equal(decode(image).image, on_white(image))


def test_an_earlier_releases_model_gets_another_ground_only_for_what_was_blank():
    faint = icon("ellipse", "#f4f4f4")
    np.testing.assert_array_equal(decode(faint, None).image, on_white(faint))
    assert np.ptp(np.asarray(decode(icon("ellipse", "white"), None).image)) > 100


def test_of_an_earlier_releases_cache_only_plain_photos_are_used(encoding, monkeypatch):
    images = (GREYS.T, icon("triangle", "white"), GREYS.astype("u2"))
    files = [saved(image, "PNG") for image in images]
    with monkeypatch.context() as earlier:
        earlier.setattr("tgg.encoders.encoders.special_kind", lambda _: "")
        earlier.setattr("tgg.encoders.pixels.as_rgb", lambda *_: Image.new("RGB", (8, 8), "white"))
        stale = encode_images(files, encoding, Runtime())[1]
    fresh = encode_images(files, encoding, Runtime())[1]
    assert (fresh == stale).all(axis=1).tolist() == [True, False, False]


def test_a_phones_photo_is_read():
    image = decode(Path(__file__).parent / "stored" / "orange.heic").image
    np.testing.assert_allclose(image, np.full((48, 64, 3), (255, 128, 0)), atol=4)


def test_large_photos_are_decoded_small_and_strips_stay_bounded():
    for kind in ("JPEG", "BMP"):
        assert decode(saved(Image.new("L", (2800, 1400)), kind)).image.size == (1400, 700)
    assert decode(saved(Image.new("L", (60_000, 2)), "PNG")).image.size == (64, 2)


@pytest.mark.filterwarnings("error")
def test_our_limit_on_pixels_stands_in_for_pillows(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    for kind in ("JPEG", "PNG", "TIFF"):
        assert decode(saved(GREYS, kind)).image.size == (16, 16)
    for side in (16_000, 60_000):
        with pytest.raises(TggError, match=f"{limits.PIXELS:,} pixels"):
            decode(png(side, side, 8, b""))
    assert Image.MAX_IMAGE_PIXELS == 10


@given(st.sampled_from(["JPEG", "PNG", "TIFF", "GIF", "WEBP"]), st.integers(0, 200))
def test_a_cut_file_is_refused(kind, length):
    with pytest.raises(TggError):
        decode(saved(noise(1)[0], kind)[:length])


def test_what_is_unreadable_is_named_on_every_run(encoding, tmp_path, caplog):
    files = {
        "broken.jpg": b"not an image",
        "plain.png": saved(GREYS, "PNG"),
        "deep.tif": saved(GREYS.astype(np.uint16) * 16, "TIFF"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "link.png").symlink_to("gone.png")
    images = [*(tmp_path / name for name in (*files, "link.png")), Image.fromarray(GREYS)]
    for _ in range(2):
        caplog.clear()
        read, features, _ = encode_images([*images, files["plain.png"]], encoding, Runtime())
        assert read.tolist() == [1, 2, 4, 5]
        np.testing.assert_allclose(features, features[[0] * 4], atol=1e-5)
        for said in ("broken.jpg cannot be read", "broken link"):
            assert said in caplog.text


def test_images_of_a_few_pixels_are_encoded_like_larger_ones(encoding):
    images = [Image.new("RGB", size, "orange") for size in [(1, 1), (3, 3), (9, 1), (20, 20)]]
    features = encode_images(images, encoding, Runtime())[1]
    np.testing.assert_allclose(features, features[[3] * 4], atol=1e-5)
