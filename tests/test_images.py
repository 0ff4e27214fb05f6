"""Images and text, through tiny encoders made here."""

import numpy as np
import pytest
from PIL import Image

from tests.made_up import quick
from tests.tiny_encoders import write_encoders, write_photos
from tgg.base.errors import TggError
from tgg.encoders import encoders
from tgg.encoders.images import open_image
from tgg.readers.sources import load_dataset


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_encoders(tmp_path_factory.mktemp("encoders"))


def load(folder, tiny):
    fetched = load_dataset(quick(dataset="custom", source=str(folder)).changed(tiny))
    rows = fetched.dataset.train.joined(fetched.held_out)
    return fetched.dataset, rows.take(np.argsort(rows.ids))


def test_images_open_as_a_viewer_shows_them(tmp_path):
    upright = Image.fromarray(
        np.random.default_rng(0).integers(255, size=(4, 6, 3), dtype=np.uint8)
    )
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(open_image(tmp_path / "turned.png"), upright)
    for mode, colour, shown in [("L", 90, 90), ("RGBA", (9, 9, 9, 0), 255), ("I;16", 257 * 90, 90)]:
        Image.new(mode, (2, 2), colour).save(tmp_path / "plain.png")
        assert open_image(tmp_path / "plain.png").getpixel((0, 0)) == (shown,) * 3


def test_strays_are_passed_over_the_unreadable_named_and_nothing_encoded_twice(
    tiny, tmp_path, caplog, monkeypatch
):
    photos = write_photos(tmp_path)
    for stray in ("Thumbs.db", "red/notes.txt", "red/._0.png", "red/broken.JPG"):
        (photos / "images" / stray).write_text("not an image")
    dataset, rows = load(photos, tiny)
    assert (len(rows), rows.ids[0], dataset.descriptions.shape) == (
        64,
        "blue/day one/0.png",
        (10, 16),
    )
    assert caplog.text.count("cannot be read") == 1
    assert "broken.JPG" in caplog.text
    monkeypatch.setattr(encoders, "_load", None)
    np.testing.assert_array_equal(load(photos, tiny)[1].features, rows.features)
    lines = [f"{name.split('/')[0]},images/{name}" for name in rows.ids]
    (photos / "samples.csv").write_text("\n".join(["label,path", *lines]))
    np.testing.assert_array_equal(load(photos, tiny)[1].features, rows.features)


def test_a_description_replaces_the_name_and_padding_changes_nothing(tiny, tmp_path):
    photos = write_photos(tmp_path)
    names = (photos / "classes.csv").read_text().split()[1:]
    lines = [
        f"{name},{'otter zebra otter red blue green cyan gray' if name == 'red' else ''}"
        for name in names
    ]
    (photos / "classes.csv").write_text("\n".join(["name,description", *lines]))
    dataset = load(photos, tiny)[0]
    descriptions = dataset.descriptions
    for row, text in [
        (0, "otter  zebra otter red blue green cyan gray"),
        (1, "a photo of a  green"),
    ]:
        alone = encoders.encode_texts([text], dataset.info.encoding, encoders.Runtime())[0]
        np.testing.assert_allclose(descriptions[row], alone, atol=1e-5)


def test_an_unlisted_folder_and_a_missing_encoder_are_named(tiny, tmp_path):
    photos = write_photos(tmp_path)
    with pytest.raises(TggError, match=r"could not be loaded.*fetch\.text_encoder"):
        load(photos, tiny | {"fetch.text_encoder": str(tmp_path / "images")})
    (photos / "images/red").rename(photos / "images/redd")
    with pytest.raises(TggError, match=r'class "redd" is not in classes.csv. Did you mean "red"'):
        load(photos, tiny)
